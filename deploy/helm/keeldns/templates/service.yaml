{{- include "keeldns.prepare" . }}
{{- if and .Values.deployment.enabled (not .Values.besideKubeadm) }}
{{- $service := .Values.service }}
apiVersion: v1
kind: Service
{{ include "keeldns.metadata" (dict "root" . "name" .facts.service "annotations" $service.annotations) }}
spec:
  type: {{ .Values.serviceType | default "ClusterIP" }}
  selector:
    {{- $service.selector | default .facts.selector | toYaml | nindent 4 }}
  ports:
    {{- toYaml .facts.servicePorts | nindent 4 }}
  {{- include "keeldns.given" (omit $service "name" "annotations" "selector") | nindent 2 }}
{{- end }}
