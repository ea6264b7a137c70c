# What the tests need beside the sample cluster.
kind: Service
metadata: {name: db, namespace: shop}
spec: {type: ExternalName, externalName: pg.data.svc.cluster.local}
---
kind: Service
metadata: {name: ping, namespace: shop}
spec: {type: ExternalName, externalName: pong.shop.svc.cluster.local}
---
kind: Service
metadata: {name: pong, namespace: shop}
spec: {type: ExternalName, externalName: ping.shop.svc.cluster.local.}
---
kind: Service
metadata: {name: hosted, namespace: data}
spec: {clusterIP: None}
---
kind: EndpointSlice
metadata: {name: hosted-1, namespace: data, labels: {kubernetes.io/service-name: hosted}}
addressType: FQDN
endpoints: [{addresses: [db.example.com]}]
---
kind: EndpointSlice
metadata: {name: kube-dns-1, namespace: kube-system, labels: {kubernetes.io/service-name: kube-dns}}
endpoints: [{addresses: [10.244.0.1]}]
---
kind: Pod
metadata: {name: dual, namespace: data}
status: {podIP: 10.244.0.30, podIPs: [{ip: 10.244.0.30}, {ip: "fd00:244::30"}]}
---
kind: ServiceImport
metadata: {name: web, namespace: shop}
spec: {type: ClusterSetIP, ips: [10.112.0.1], ports: [{name: http, port: 80}]}
---
kind: ServiceImport
metadata: {name: pg, namespace: data}
spec: {type: Headless}
---
kind: EndpointSlice
metadata:
  name: pg-east
  namespace: data
  labels: {multicluster.kubernetes.io/service-name: pg, multicluster.kubernetes.io/source-cluster: east}
ports: [{name: sql, port: 5432}]
endpoints: [{addresses: [10.1.0.20], hostname: pg-0}]
