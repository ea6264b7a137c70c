apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: client
  namespace: default
spec:
  selector:
    matchLabels: {app: client}
  template:
    metadata:
      labels: {app: client}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: client
        image: {{.ClientImage}}
        resources:
          # Without a request, a probe would stand still whenever the machine is busy.
          requests: {cpu: 500m}
