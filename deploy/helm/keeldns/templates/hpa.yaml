{{- include "keeldns.prepare" . }}
{{- if .Values.hpa.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "keeldns.metadata" (dict "root" . "name" .facts.fullname) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .facts.deployment | quote }}}
  {{- include "keeldns.given" (omit .Values.hpa "enabled") | nindent 2 }}
{{- end }}
