# These are the coredns chart's values, with keeldns's own at the end. docs/helm.md says where the defaults differ.
# A key that is commented out has a default that follows from the others.

image:
  # There is no public image. Build one: make image IMAGE=REGISTRY/keeldns:TAG PUSH=1
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Objects are named as the coredns chart names them: RELEASE-coredns, or RELEASE if that has "coredns" in it.
nameOverride: ""
fullnameOverride: ""
k8sAppLabelOverride: ""
# Adds the k8s-app and cluster-service labels, and has the pods use their node's resolver.
isClusterService: true

# The Corefile. Each server also takes servicePort, nodePort and hostPort, and each zone scheme and use_tcp.
servers:
  - zones:
      - zone: .
    port: 53
    plugins:
      - name: errors
      - name: health
      - name: ready
      - name: kubernetes
        parameters: cluster.local in-addr.arpa ip6.arpa
        configBlock: |-
          pods insecure
          fallthrough in-addr.arpa ip6.arpa
          ttl 30
      - name: prometheus
        parameters: 0.0.0.0:9153
      - name: forward
        parameters: . /etc/resolv.conf
      - name: cache
        parameters: 30
      - name: loop
      - name: reload
      - name: loadbalance
# Lines above the servers, such as {import: {parameters: /opt/coredns/*.conf}}.
extraConfig: {}
# Files in /etc/coredns, each as {filename, contents}.
zoneFiles: []

deployment:
  enabled: true
  name: ""
  annotations: {}
  selector: {}
  # Use a ConfigMap that is already there.
  skipConfig: false
  dnsPolicy: Default
  dnsConfig: {}

replicaCount: 2
rollingUpdate:
  maxSurge: 25%
  # 0, or 1 where a new pod may not fit beside the old ones: with hostPort, required anti-affinity or no surge.
  # maxUnavailable: 0
# A PodDisruptionBudget's spec. If empty, one replica may go at a time, unless another budget selects the pods.
# {enabled: false} makes none.
podDisruptionBudget: {}
# A leaving replica waits, within the grace period, until another is ready. It then fails its readiness probe, and
# answers for preStopSleep seconds more than the kubelet needs to notice.
preStopSleep: 5
terminationGracePeriodSeconds: 70

resources:
  requests:
    cpu: 100m
    memory: 70Mi
  limits:
    memory: 170Mi

# Without podAntiAffinity here, replicas prefer different nodes. Without constraints, they prefer different zones.
# Both values may hold templates.
affinity: {}
topologySpreadConstraints: []
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: CriticalAddonsOnly
    operator: Exists
  - key: node-role.kubernetes.io/control-plane
    effect: NoSchedule
# system-cluster-critical for a cluster service in kube-system.
# priorityClassName: ""

livenessProbe:
  enabled: true
  initialDelaySeconds: 60
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 5
  successThreshold: 1
readinessProbe:
  enabled: true
  initialDelaySeconds: 0
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 2
  successThreshold: 1

podSecurityContext:
  seccompProfile:
    type: RuntimeDefault
# runAsNonRoot is added, unless a runAsUser is given.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    add: [NET_BIND_SERVICE]

customLabels: {}
customAnnotations: {}
podLabels: {}
podAnnotations: {}
env: []
initContainers: []
extraContainers: []
extraVolumes: []
extraVolumeMounts: []
# Each as {name, mountPath, defaultMode}.
extraSecrets: []

serviceType: ClusterIP
# Also clusterIP, clusterIPs, externalIPs, externalTrafficPolicy, ipFamilyPolicy, loadBalancerIP, loadBalancerClass and
# trafficDistribution, as in a Service's spec.
service:
  name: ""
  annotations: {}
  selector: {}

serviceAccount:
  # true, unless name is given or rbac.create is false.
  # create: true
  name: ""
  annotations: {}
automountServiceAccountToken: true
rbac:
  create: true
  multiclusterEnable: false
clusterRole:
  nameOverride: ""

prometheus:
  service:
    enabled: false
    annotations:
      prometheus.io/scrape: "true"
      prometheus.io/port: "9153"
    selector: {}
  # A ServiceMonitor, and the Service that it needs. Also interval, scrapeTimeout, scheme, honorLabels, tlsConfig,
  # relabelings and metricRelabelings, as in its endpoint.
  monitor:
    enabled: false
    namespace: ""
    additionalLabels: {}
    selector: {}
  # keeldns's alerts, as a PrometheusRule.
  rules:
    enabled: false
    namespace: ""
    additionalLabels: {}
  # keeldns's dashboard, as a ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

# A HorizontalPodAutoscaler. Also behavior. Without metrics, it aims at 80% of the CPU request.
hpa:
  enabled: false
  minReplicas: 2
  maxReplicas: 4

# The cluster-proportional-autoscaler, in place of hpa.
autoscaler:
  enabled: false
  coresPerReplica: 256
  nodesPerReplica: 16
  min: 0
  max: 0
  includeUnschedulableNodes: false
  preventSinglePointFailure: true
  image:
    repository: registry.k8s.io/cpa/cluster-proportional-autoscaler
    tag: v1.9.0
    pullPolicy: IfNotPresent
    pullSecrets: []
  customFlags: []
  configmap:
    annotations: {}
  resources:
    requests: {cpu: 20m, memory: 10Mi}
    limits: {cpu: 20m, memory: 10Mi}
  livenessProbe:
    enabled: true
    initialDelaySeconds: 10
    periodSeconds: 5
    timeoutSeconds: 5
    failureThreshold: 3
    successThreshold: 1
  podAnnotations: {}
  podSecurityContext: {}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    privileged: false
  priorityClassName: ""
  affinity: {}
  nodeSelector: {}
  tolerations: []
  extraContainers: []

# Hooks that try the Corefile before anything is changed, and wait until the release answers.
verify:
  enabled: true
  # A cluster service must be what pods ask, and an upgrade must leave its Service and port 53 in place.
  clusterDNS: true
  # Must resolve, besides the API server's name. Each is NAME or NAME=ADDRESS.
  names: []
  # Must fare no worse with the new Corefile than with the one that serves. "." stands for the upstreams.
  # Unless the list is empty, the API server's present name is added.
  keep: ["."]
  trialSeconds: 30
  # Keep it below helm's --timeout, so that a failure says why.
  rolloutSeconds: 240
  # For a NetworkPolicy to let the hooks through.
  podLabels: {}

# Serve behind kubeadm's Service kube-dns, beside its CoreDNS, and make no Service.
besideKubeadm: false

# Answer repeated queries from eBPF. Needs Linux 6.6, and adds the capabilities BPF and NET_ADMIN.
kernelCache: false

# A resolver on each node.
nodeLocal:
  enabled: false
  # One for each family at most.
  addresses: [169.254.20.10]
  # Answer at service.clusterIP too, so that the kubelets need no change. Not with kube-proxy in IPVS mode.
  serveClusterIP: true
  # Run the cluster's own Corefile on each node, and not ask the central replicas.
  watch: false
  # Domains that go straight to their servers, such as {consul: [127.0.0.1]}.
  stubDomains: {}
  # The pods' interfaces, such as veth*, on which eBPF answers.
  kernelCache: []
  nodeSelector: {}
  priorityClassName: system-node-critical
  # If empty, the new agent starts beside the old one, on a tenth of the nodes at a time.
  updateStrategy: {}
  # If empty, requests for 25m and 25Mi, or 50Mi with watch.
  resources: {}

operator:
  # The operator, its rights and its CRD.
  enabled: false
  # A CoreDNS resource for it, which needs deployment.enabled: false, and the CRD from an earlier release.
  resource:
    enabled: false
    name: cluster
    spec: {}
