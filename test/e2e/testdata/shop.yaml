apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: shop}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  clusterIP: 10.96.0.80
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec:
  clusterIP: None
  selector: {app: db}
  ports: [{name: sql, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: db
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers: [{name: db, image: "images.test/client:1"}]
---
apiVersion: v1
kind: Service
metadata: {name: payments, namespace: shop}
spec:
  type: ExternalName
  externalName: v4only.example.org
---
apiVersion: v1
kind: Service
metadata: {name: many, namespace: shop}
spec:
  clusterIP: None
---
# The test adds the endpoints.
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: many
  namespace: shop
  labels: {kubernetes.io/service-name: many}
addressType: IPv4
ports: [{name: http, port: 80}]
endpoints:
