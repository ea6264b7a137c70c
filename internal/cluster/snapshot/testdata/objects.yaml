# What version-1 holds: every field of every kind of record.
kind: Service
metadata: {name: web, namespace: shop}
spec: {clusterIPs: [10.96.1.1, "fd00:96::1"], externalIPs: [203.0.113.1], ports: [{name: http, port: 80}, {port: 53, protocol: UDP}]}
status: {loadBalancer: {ingress: [{hostname: lb.example.net}]}}
---
kind: Service
metadata: {name: pay, namespace: shop}
spec: {type: ExternalName, externalName: pay.example.com}
---
kind: ServiceImport
metadata: {name: pg, namespace: data}
spec: {type: Headless, ports: [{name: sql, port: 5432}]}
---
kind: EndpointSlice
metadata:
  name: pg-1
  namespace: data
  labels: {kubernetes.io/service-name: pg, multicluster.kubernetes.io/service-name: pg, multicluster.kubernetes.io/source-cluster: east}
ports: [{name: sql, port: 5432}]
endpoints: [{addresses: [10.244.0.20], hostname: pg-0, zone: north}, {addresses: ["fd00:244::21"]}]
---
kind: Pod
metadata: {name: pg-0, namespace: data, labels: {app: pg, tier: back}, deletionTimestamp: "2026-01-01T00:00:00Z"}
status: {podIP: 10.244.0.20}
