{{- include "keeldns.prepare" . }}
{{- if and .Values.deployment.enabled (not .Values.deployment.skipConfig) }}
apiVersion: v1
kind: ConfigMap
{{ include "keeldns.metadata" (dict "root" . "name" .facts.fullname) }}
data:
  {{- toYaml .facts.files | nindent 2 }}
{{- end }}
