apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: /run/config/ca.crt
clusterDomain: cluster.local
clusterDNS: [{{.ClusterDNS}}]
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 4096
volumePluginDir: /var/lib/kubelet/volume-plugins
# The host's disk and memory are not the node's to manage.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 1Mi
localStorageCapacityIsolation: false
# A changed ConfigMap reaches pods in seconds, rather than a minute.
syncFrequency: 3s
nodeStatusUpdateFrequency: 2s
