# What the kops operator makes. MARKS stands for its labels, and its resource as the owner.
apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, MARKS}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns-7g9h4b2k5m, MARKS}
data:
  Corefile: |
    .:53 {
        health {
            lameduck 5s
        }
        ready
        hosts {
            192.0.2.7 theirs.test
            fallthrough
        }
        kubernetes cluster.local in-addr.arpa ip6.arpa
        forward . /etc/resolv.conf
        cache 30
    }
---
apiVersion: v1
kind: Service
metadata: {name: kube-dns, MARKS}
spec:
  clusterIP: 100.64.0.10
  selector: {k8s-app: kube-dns}
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, MARKS}
spec:
  selector:
    matchLabels: {k8s-app: kube-dns}
  strategy:
    rollingUpdate: {maxUnavailable: 1}
  template:
    metadata:
      labels: {k8s-app: kube-dns}
    spec:
      serviceAccountName: coredns
      dnsPolicy: Default
      containers:
        - name: coredns
          image: STOCK_IMAGE
          args: [-conf, /etc/coredns/Corefile]
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
          volumeMounts: [{name: config-volume, mountPath: /etc/coredns}]
      volumes:
        - name: config-volume
          configMap:
            name: coredns-7g9h4b2k5m
            items: [{key: Corefile, path: Corefile}]
