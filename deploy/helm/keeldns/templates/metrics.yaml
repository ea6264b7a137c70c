{{- include "keeldns.prepare" . }}
{{- $p := .Values.prometheus }}
{{- $component := dict "app.kubernetes.io/component" "metrics" }}
{{- /* A ServiceMonitor with a selector of its own is for some other Service. */}}
{{- if and .Values.deployment.enabled (or $p.service.enabled (and $p.monitor.enabled (not $p.monitor.selector))) }}
{{- $annotations := mergeOverwrite dict ($p.service.annotations | default dict) (.Values.service.annotations | default dict) }}
apiVersion: v1
kind: Service
{{ include "keeldns.metadata" (dict "root" . "name" (printf "%s-metrics" .facts.fullname) "labels" $component "annotations" $annotations) }}
spec:
  selector:
    {{- $p.service.selector | default .facts.selector | toYaml | nindent 4 }}
  ports:
    - {name: metrics, port: 9153, targetPort: {{ .facts.metricsPort | default 9153 }}}
{{- end }}

{{- if and .Values.deployment.enabled $p.monitor.enabled }}
{{- $own := merge (pick .facts.labels "app.kubernetes.io/instance" "app.kubernetes.io/name" "k8s-app") $component }}
{{- $selectors := dict .facts.fullname ($p.monitor.selector | default (dict "matchLabels" $own)) }}
{{- if .Values.nodeLocal.enabled }}
  {{- $_ := set $selectors (printf "%s-node-local" .facts.fullname) (dict "matchLabels" (dict "k8s-app" "node-local-dns")) }}
{{- end }}
{{- range $name, $selector := $selectors }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "keeldns.metadata" (dict "root" $ "name" $name "namespace" $p.monitor.namespace "labels" $p.monitor.additionalLabels) }}
spec:
  namespaceSelector:
    matchNames: [{{ quote $.Release.Namespace }}]
  selector:
    {{- toYaml $selector | nindent 4 }}
  endpoints:
    {{- range eq $name $.facts.fullname | ternary (list "metrics") (list "metrics" "agent-metrics") }}
    - port: {{ . }}
      {{- include "keeldns.given" (omit $p.monitor "enabled" "namespace" "additionalLabels" "selector") | nindent 6 }}
    {{- end }}
{{- end }}
{{- end }}

{{- if $p.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "keeldns.metadata" (dict "root" . "name" .facts.fullname "namespace" $p.rules.namespace "labels" $p.rules.additionalLabels) }}
spec:
  {{- .Files.Get "files/monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if $p.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "keeldns.metadata" (dict "root" . "name" (printf "%s-dashboard" .facts.fullname) "namespace" $p.dashboard.namespace "labels" $p.dashboard.labels "annotations" $p.dashboard.annotations) }}
data:
  keeldns.json: {{ .Files.Get "files/monitoring/dashboard.json" | toJson }}
{{- end }}
