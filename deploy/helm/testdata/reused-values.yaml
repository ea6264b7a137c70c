# What a release of the coredns chart 1.16.3 has for the keys that the templates read, with a shorter Corefile.
image: {repository: coredns/coredns, tag: 1.8.4, pullPolicy: IfNotPresent}
replicaCount: 1
rollingUpdate: {maxUnavailable: 1, maxSurge: 25%}
terminationGracePeriodSeconds: 30
serviceType: ClusterIP
prometheus: {service: {enabled: false}, monitor: {enabled: false}}
service: {name: ""}
serviceAccount: {create: false, name: ""}
rbac: {create: true, pspEnable: false}
isClusterService: true
priorityClassName: ""
servers: [{zones: [{zone: .}], port: 53, plugins: [{name: health}, {name: ready}]}]
livenessProbe: {enabled: true, initialDelaySeconds: 60}
readinessProbe: {enabled: true, initialDelaySeconds: 30, periodSeconds: 10, failureThreshold: 5}
hpa: {enabled: false, metrics: {}}
autoscaler: {enabled: false}
deployment: {enabled: true, name: ""}
