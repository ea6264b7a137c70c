# The benchmark's peer: CoreDNS where node-cache would run.
apiVersion: v1
kind: Pod
metadata:
  name: peer
  namespace: kube-system
  labels: {k8s-app: peer}
spec:
  nodeName: node1
  hostNetwork: true
  dnsPolicy: Default
  containers:
  - name: coredns
    image: images.test/peer:1
    args: [-conf, /etc/coredns/Corefile]
    resources:
      requests: {cpu: 25m, memory: 5Mi}
    volumeMounts: [{name: config, mountPath: /etc/coredns}]
  volumes:
  - name: config
    configMap: {name: peer}
