# The Services that the platform's names lead to.
apiVersion: v1
kind: Namespace
metadata: {name: infra-system}
---
apiVersion: v1
kind: Service
metadata: {name: ingress-nginx-controller, namespace: infra-system}
spec: {type: LoadBalancer, clusterIP: 172.31.1.1, ports: [{port: 443}]}
---
apiVersion: v1
kind: Service
metadata: {name: boundary-worker, namespace: infra-system}
spec: {type: LoadBalancer, ports: [{port: 9202}]}
