# A replica on a node whose resolv.conf names a local stub, as under systemd-resolved. CoreDNS dies of that.
apiVersion: v1
kind: ConfigMap
metadata: {name: looper, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        loop
        forward . /etc/resolv.conf
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: looper, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: looper}
  template:
    metadata:
      labels: {app: looper, k8s-app: kube-dns}
    spec:
      terminationGracePeriodSeconds: 1
      dnsPolicy: None
      dnsConfig: {nameservers: [127.0.0.53]}
      containers:
        - name: coredns
          image: STOCK_IMAGE
          args: [-conf, /etc/coredns/Corefile]
          readinessProbe: {tcpSocket: {port: 8181}}
          volumeMounts: [{name: config, mountPath: /etc/coredns}]
      volumes: [{name: config, configMap: {name: looper}}]
