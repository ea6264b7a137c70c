{{- /* The objects of deploy/node/node-local-dns.yaml, in front of this release's replicas. docs/node.md explains them. */}}
{{- include "keeldns.prepare" . }}
{{- if .Values.nodeLocal.enabled }}
{{- $v := .Values }}
{{- $f := .facts }}
{{- $n := $v.nodeLocal }}
{{- if not (and $f.plain $f.plain.tcp) }}
  {{- fail "nodeLocal.enabled needs a server for plain DNS over TCP" }}
{{- end }}
{{- if and $n.watch $n.stubDomains }}
  {{- fail "with nodeLocal.watch the agents run the cluster's Corefile: move nodeLocal.stubDomains to servers" }}
{{- end }}
{{- $addresses := $n.addresses }}
{{- if $n.serveClusterIP }}
  {{- $clusterIPs := $v.service.clusterIPs | default (list $v.service.clusterIP | compact) | default (dig "spec" "clusterIPs" list $f.liveService) }}
  {{- if not $clusterIPs }}
    {{- fail "nodeLocal.serveClusterIP needs service.clusterIP. Or set it to false, and point the kubelets at nodeLocal.addresses" }}
  {{- end }}
  {{- $addresses = concat $addresses $clusterIPs }}
{{- end }}
{{- $services := list (dict "name" "kube-dns-upstream") }}
{{- $fallbacks := list }}
{{- range $n.addresses }}
  {{- $service := contains ":" . | ternary (dict "name" "kube-dns-fallback-v6" "family" "IPv6") (dict "name" "kube-dns-fallback" "family" "IPv4") }}
  {{- if has $service.name $fallbacks }}{{ fail (printf "nodeLocal.addresses has one for each family, and %s is the second" .) }}{{ end }}
  {{- $services = append $services $service }}
  {{- $fallbacks = append $fallbacks $service.name }}
{{- end }}
{{- $labels := dict "app.kubernetes.io/name" "node-local-dns" "k8s-app" "node-local-dns" }}
{{- $scrape := dict "prometheus.io/port" "9253" "prometheus.io/scrape" "true" }}

{{- range $services }}
---
apiVersion: v1
kind: Service
{{ include "keeldns.metadata" (dict "root" $ "name" .name "labels" (dict "app.kubernetes.io/name" "node-local-dns" "k8s-app" .name)) }}
spec:
  {{- with .family }}
  ipFamilies: [{{ . }}]
  {{- end }}
  selector: {{ $v.service.selector | default ($v.besideKubeadm | not | ternary $f.selector (dict "k8s-app" "kube-dns")) | toJson }}
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: {{ $f.plain.port }}}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: {{ $f.plain.port }}}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "keeldns.metadata" (dict "root" . "name" "node-local-dns" "labels" $labels "annotations" $scrape) }}
spec:
  clusterIP: None
  selector:
    k8s-app: node-local-dns
  ports:
    - {name: metrics, port: 9253, targetPort: 9253}
    - {name: agent-metrics, port: 9353, targetPort: 9353}
{{- if not $n.watch }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "keeldns.metadata" (dict "root" . "name" "node-local-dns" "labels" $labels) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "keeldns.metadata" (dict "root" . "name" "node-local-dns-corefile" "labels" $labels) }}
data:
  Corefile: |
    # Everything goes to the central replicas, so that their Corefile holds here too. They see the node as the client.
    .:53 {
        errors
        bind __PILLAR__LOCAL__DNS__
        cache 30 {
            denial 9984 5
        }
        forward . __PILLAR__CLUSTER__DNS__ {
            force_tcp
            # Each new connection may reach another replica.
            max_age 30s
            max_connect_attempts 8
        }
        prometheus :9253
    }
    {{- range $domain, $servers := $n.stubDomains }}
    {{ $domain }}:53 {
        errors
        bind __PILLAR__LOCAL__DNS__
        cache 30
        forward . {{ join " " $servers }}
        prometheus :9253
    }
    {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "keeldns.metadata" (dict "root" . "name" "node-local-dns" "labels" $labels) }}
spec:
  selector:
    matchLabels:
      k8s-app: node-local-dns
  updateStrategy:
    {{- $n.updateStrategy | default (dict "type" "RollingUpdate" "rollingUpdate" (dict "maxSurge" "10%" "maxUnavailable" 0)) | toYaml | nindent 4 }}
  template:
    metadata:
      labels: {{ merge dict $labels ($v.customLabels | default dict) | toJson }}
      annotations: {{ toJson $scrape }}
    spec:
      serviceAccountName: {{ $n.watch | not | ternary "node-local-dns" $f.account | quote }}
      automountServiceAccountToken: {{ not (not $n.watch) }}
      hostNetwork: true
      dnsPolicy: Default
      {{- include "keeldns.given" (dict "imagePullSecrets" $v.image.pullSecrets "priorityClassName" $n.priorityClassName) | nindent 6 }}
      nodeSelector: {{ mergeOverwrite (dict "kubernetes.io/os" "linux") ($n.nodeSelector | default dict) | toJson }}
      tolerations:
        - operator: Exists
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- if $n.watch }}{{ include "keeldns.secretGroup" . | nindent 8 }}{{ end }}
      containers:
        - name: node-cache
          {{- include "keeldns.image" . | nindent 10 }}
          args:
            - node
            - -localip={{ join "," $addresses }}
            - -upstreamsvc=kube-dns-upstream
            - -fallbacksvc={{ join "," $fallbacks }}
            {{- if $n.watch }}
            - -watch
            - -conf=/etc/coredns/Corefile
            {{- end }}
            {{- with $n.kernelCache }}
            - {{ printf "-kernel-cache=%s" (join "," .) | quote }}
            {{- end }}
            - -pidfile=/run/keeldns/pid
          {{- if and $n.watch $v.env }}
          env: {{ toJson $v.env }}
          {{- end }}
          resources: {{ $n.resources | default (dict "requests" (dict "cpu" "25m" "memory" ($n.watch | not | ternary "25Mi" "50Mi"))) | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, NET_BIND_SERVICE{{ if $n.kernelCache }}, BPF{{ end }}]
          startupProbe:
            exec:
              command: [/keeldns, node, -ready, -pidfile=/run/keeldns/pid]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 9353, path: /health}
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - {name: config-volume, mountPath: /etc/coredns, readOnly: true}
            - {name: run, mountPath: /run/keeldns}
            {{- if $n.watch }}{{ include "keeldns.extraMounts" . | indent 12 }}{{ end }}
      volumes:
        - name: config-volume
          configMap:
            {{- if $n.watch }}
            name: {{ $f.fullname | quote }}
        {{- include "keeldns.extraVolumes" . | indent 8 }}
            {{- else }}
            name: node-local-dns-corefile
            items:
              - {key: Corefile, path: Corefile.base}
            {{- end }}
        - name: run
          emptyDir: {medium: Memory}
{{- end }}
