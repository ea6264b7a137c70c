{{- include "keeldns.prepare" . }}
{{- if .Values.deployment.enabled }}
{{- if .facts.ownAccount }}
apiVersion: v1
kind: ServiceAccount
{{ include "keeldns.metadata" (dict "root" . "name" .facts.account "annotations" .Values.serviceAccount.annotations) }}
{{ include "keeldns.given" (dict "imagePullSecrets" .Values.image.pullSecrets) }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $metadata := include "keeldns.metadata" (dict "root" . "name" .facts.clusterRole "namespace" false) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $metadata }}
rules:
  {{- include "keeldns.serverRules" . | nindent 2 }}
---
{{ include "keeldns.binding" (list . "ClusterRole" .facts.clusterRole .facts.account) }}
{{ $metadata }}
{{- end }}
{{- end }}
