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
{{- /* The pods that serve now keep their rights, should the rollout stall. The next upgrade drops them. */}}
{{- $serving := lookup "apps/v1" "Deployment" .Release.Namespace .facts.deployment | dig "spec" "template" "spec" "serviceAccountName" .facts.account }}
{{- if ne $serving .facts.account }}
  - {kind: ServiceAccount, name: {{ quote $serving }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{ $metadata }}
{{- end }}
{{- end }}
