# "helm upgrade --reuse-values" puts the last release's defaults in the place of values.yaml, which templates cannot read.
# These are the defaults that a release of the coredns chart lacks. A test holds them against values.yaml.
preStopSleep: 5
clusterRole: {}
prometheus:
  rules: {enabled: false}
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
deployment: {enabled: true, dnsPolicy: Default}
verify: {enabled: true, clusterDNS: true, keep: ["."], trialSeconds: 30, rolloutSeconds: 240}
nodeLocal: {enabled: false, addresses: [169.254.20.10], serveClusterIP: true, priorityClassName: system-node-critical}
operator: {enabled: false, resource: {enabled: false, name: cluster}}
