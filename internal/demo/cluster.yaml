# A small cluster, as `keeldns demo` serves it. It is also a sample of what -objects reads.
kind: Namespace
metadata: {name: default}
---
kind: Namespace
metadata: {name: kube-system}
---
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
kind: Namespace
metadata: {name: data, labels: {team: data}}
---
kind: Service
metadata: {name: kubernetes, namespace: default}
spec:
  clusterIP: 10.96.0.1
  ports: [{name: https, port: 443}]
---
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec:
  clusterIP: 10.96.0.10
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}]
---
# An ordinary Service with two Pods.
kind: Service
metadata: {name: web, namespace: shop, labels: {app: web}}
spec:
  clusterIP: 10.96.1.1
  ports: [{name: http, port: 80}]
---
kind: EndpointSlice
metadata: {name: web-1, namespace: shop, labels: {kubernetes.io/service-name: web, app: web}}
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints:
  - {addresses: [10.244.0.10], targetRef: {kind: Pod, name: web-a}}
  - {addresses: [10.244.0.11], targetRef: {kind: Pod, name: web-b}}
---
# A Service with an address of each family.
kind: Service
metadata: {name: api, namespace: shop}
spec:
  clusterIPs: [10.96.1.2, "fd00:96::2"]
  ports: [{name: grpc, port: 9000}]
---
# An alias for a name outside the cluster.
kind: Service
metadata: {name: payments, namespace: shop}
spec:
  type: ExternalName
  externalName: pay.example.com
---
# A Service with a load balancer, whose address k8s_external publishes.
kind: Service
metadata: {name: gateway, namespace: shop}
spec:
  type: LoadBalancer
  clusterIP: 10.96.1.3
  ports: [{name: https, port: 443}]
status:
  loadBalancer: {ingress: [{ip: 203.0.113.10}]}
---
# The headless Service of a StatefulSet, whose third Pod is not ready.
kind: Service
metadata: {name: pg, namespace: data}
spec:
  clusterIP: None
  ports: [{name: sql, port: 5432}]
---
kind: EndpointSlice
metadata: {name: pg-1, namespace: data, labels: {kubernetes.io/service-name: pg}}
addressType: IPv4
ports: [{name: sql, port: 5432}]
endpoints:
  - {addresses: [10.244.0.20], hostname: pg-0, zone: north, targetRef: {kind: Pod, name: pg-0}}
  - {addresses: [10.244.0.21], hostname: pg-1, zone: south, targetRef: {kind: Pod, name: pg-1}}
  - {addresses: [10.244.0.22], hostname: pg-2, zone: south, targetRef: {kind: Pod, name: pg-2}, conditions: {ready: false}}
---
kind: Pod
metadata: {name: web-a, namespace: shop, labels: {app: web}}
status: {podIP: 10.244.0.10}
---
kind: Pod
metadata: {name: web-b, namespace: shop, labels: {app: web}}
status: {podIP: 10.244.0.11}
---
kind: Pod
metadata: {name: pg-0, namespace: data, labels: {app: pg}}
status: {podIP: 10.244.0.20}
---
kind: Pod
metadata: {name: pg-1, namespace: data, labels: {app: pg}}
status: {podIP: 10.244.0.21}
---
kind: Pod
metadata: {name: pg-2, namespace: data, labels: {app: pg}}
status: {podIP: 10.244.0.22}
---
# Stands for whoever runs dig on this machine, so that autopath and client metadata have a Pod to find.
kind: Pod
metadata: {name: client, namespace: shop, labels: {app: client}}
status: {podIP: 127.0.0.1}
