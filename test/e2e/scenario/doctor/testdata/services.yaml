# The kubelets have this address, so that deleting the Service makes their setting match nothing.
apiVersion: v1
kind: Service
metadata: {name: dns-10-96-0-53, namespace: kube-system}
spec:
  clusterIP: 10.96.0.53
  selector: {k8s-app: kube-dns}
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
---
# A way back to the replicas that no Corefile gives away.
apiVersion: v1
kind: Service
metadata: {name: mirror, namespace: kube-system}
spec:
  clusterIP: 10.96.0.99
  selector: {k8s-app: kube-dns}
  ports:
    - {name: dns, port: 5353, targetPort: 53, protocol: UDP}
    - {name: dns-tcp, port: 5353, targetPort: 53, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata: {name: clients, namespace: default}
spec:
  clusterIP: None
  selector: {app: client}
  ports: [{port: 80}]
