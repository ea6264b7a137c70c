# Takes the agent's address and rules off each node. A pod becomes ready once its node is clean.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-local-dns-cleanup
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns-cleanup
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-local-dns-cleanup
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-local-dns-cleanup
    spec:
      automountServiceAccountToken: false
{{- template "node pod" .}}
      containers:
        - name: cleanup
          args: [node, -cleanup, -stay, -pidfile=/run/keeldns/pid]
          resources:
            requests: {cpu: 25m, memory: 25Mi}
{{- template "node container" .}}
          volumeMounts:
            - {name: run, mountPath: /run/keeldns}
      volumes:
        - name: run
          emptyDir: {medium: Memory}
