# The agents ask the central replicas here, since they may serve the kube-dns address themselves.
apiVersion: v1
kind: Service
metadata:
  name: kube-dns-upstream
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
spec:
{{- template "central replicas"}}
{{- range .Fallbacks}}
---
# A node's queries go here while its agent cannot answer. Nothing else may ask it: its replies are readdressed.
apiVersion: v1
kind: Service
metadata:
  name: {{.Name}}
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
spec:
  ipFamilies: [{{.Family}}]
{{- template "central replicas"}}
{{- end}}
---
apiVersion: v1
kind: Service
metadata:
  name: node-local-dns
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
    k8s-app: node-local-dns
  annotations:
    prometheus.io/port: "9253"
    prometheus.io/scrape: "true"
spec:
  clusterIP: None
  selector:
    k8s-app: node-local-dns
  ports:
    - {name: metrics, port: 9253, targetPort: 9253}
    - {name: agent-metrics, port: 9353, targetPort: 9353}
{{- if not .Watch}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-local-dns
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
---
# It has a name of its own, so that pods of node-cache's manifest keep their Corefile until they are replaced.
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-local-dns-corefile
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
data:
  Corefile: |
{{indent 4 .Corefile}}
{{- end}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-local-dns
  namespace: kube-system
  labels:
    app.kubernetes.io/name: node-local-dns
    k8s-app: node-local-dns
spec:
  selector:
    matchLabels:
      k8s-app: node-local-dns
  # The new agent starts beside the old one. That is why no ports are declared: they would keep it Pending.
  updateStrategy:
    type: {{.UpdateStrategy.Type}}
{{- with .UpdateStrategy.RollingUpdate}}
    rollingUpdate: {maxSurge: {{.MaxSurge.String}}, maxUnavailable: {{.MaxUnavailable.String}}}
{{- end}}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-local-dns
        k8s-app: node-local-dns
      annotations:
        prometheus.io/port: "9253"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: {{with .Watch}}{{json .ServiceAccount}}{{else}}node-local-dns{{end}}
      automountServiceAccountToken: {{if .Watch}}true{{else}}false{{end}}
{{- template "node pod" .}}
      containers:
        - name: node-cache
          args:
            - node
{{- range .Args}}
            - {{json .}}
{{- end}}
            - -pidfile=/run/keeldns/pid
{{- with .Watch}}{{with .Env}}
          env: {{json .}}
{{- end}}{{end}}
          resources:
            requests: {cpu: 25m, memory: {{if .Watch}}50Mi{{else}}25Mi{{end}}}
{{- template "node container" .}}
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 9353, path: /health}
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - {name: config-volume, mountPath: /etc/coredns, readOnly: true}
            - {name: run, mountPath: /run/keeldns}
{{- with .Watch}}{{range .Mounts}}
            - {{json .}}
{{- end}}{{end}}
      volumes:
        - name: config-volume
          configMap:
{{- with .Watch}}
            name: {{json .ConfigMap}}
{{- range .Volumes}}
        - {{json .}}
{{- end}}
{{- else}}
            name: node-local-dns-corefile
            items:
              - {key: Corefile, path: Corefile.base}
{{- end}}
        - name: run
          emptyDir: {medium: Memory}
