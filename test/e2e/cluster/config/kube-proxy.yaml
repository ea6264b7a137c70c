apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection:
  kubeconfig: /run/config/kube-proxy.kubeconfig
mode: {{.Proxy}}
clusterCIDR: {{.PodRange}}
oomScoreAdj: 0
# Zero leaves the host's settings alone.
conntrack:
  maxPerCore: 0
  tcpEstablishedTimeout: 0s
  tcpCloseWaitTimeout: 0s
