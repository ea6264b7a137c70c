{{/* A hook's metadata. Takes root, name, events and weight, and may take namespace. What has failed stays, for a look. */}}
{{- define "keeldns.hook.metadata" }}
{{- $annotations := dict
  "helm.sh/hook" .events
  "helm.sh/hook-weight" (toString .weight)
  "helm.sh/hook-delete-policy" (eq .events "test" | ternary "before-hook-creation" "before-hook-creation,hook-succeeded")
  "helm.sh/hook-output-log-policy" "hook-failed" }}
{{- $labels := dict "app.kubernetes.io/name" "keeldns-hook" "k8s-app" "keeldns-hook" }}
{{- include "keeldns.metadata" (dict "root" .root "name" .name "namespace" .namespace "labels" (mergeOverwrite $labels (.labels | default dict)) "annotations" $annotations) }}
{{- end }}

{{- define "keeldns.hook.name" }}{{ (first .).facts.fullname | trunc 50 | trimSuffix "-" }}-{{ last . }}{{ end }}

{{/* An account for one Job, with the given rules in the namespace. Takes root, name, events and rules. */}}
{{- define "keeldns.hook.account" }}
{{- $metadata := include "keeldns.hook.metadata" (dict "root" .root "name" .name "events" .events "weight" 0) }}
---
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules:
  {{- if include "keeldns.hook.report" (list .root .name) }}
  - {apiGroups: [batch], resources: [jobs/status], resourceNames: [{{ .name }}], verbs: [patch]}
  {{- end }}
  {{- range .rules }}
  - {{ toJson . }}
  {{- end }}
---
{{ include "keeldns.binding" (list .root "Role" .name .name) }}
{{ include "keeldns.hook.metadata" (dict "root" .root "name" .name "events" .events "weight" 1) }}
{{- end }}

{{/* The start of a Job, up to its pod's spec. Takes root, name, events and seconds. */}}
{{- define "keeldns.hook.job" -}}
apiVersion: batch/v1
kind: Job
{{ include "keeldns.hook.metadata" (dict "root" .root "name" .name "events" .events "weight" 2) }}
spec:
  backoffLimit: 0
  {{- /* The rest is for the scheduler and the image's pull. */}}
  activeDeadlineSeconds: {{ add .seconds 180 }}
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels: {{ include "keeldns.hook.podLabels" .root }}
      {{- with .root.Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "keeldns.hook.pod" .root | nindent 6 }}
{{- end }}

{{/* The user's own labels, as far as no Service or Deployment selects by them. */}}
{{- define "keeldns.hook.podLabels" }}
{{- $labels := deepCopy .facts.podLabels }}
{{- range list .facts.selector .Values.service.selector (.Values.deployment.selector | default dict).matchLabels (dict "k8s-app" "") }}
  {{- range $key, $_ := . }}{{ $_ := unset $labels $key }}{{ end }}
{{- end }}
{{- mergeOverwrite $labels (dict "app.kubernetes.io/name" "keeldns-hook") (.Values.verify.podLabels | default dict) | toJson }}
{{- end }}

{{- define "keeldns.hook.pod" -}}
restartPolicy: Never
terminationGracePeriodSeconds: 1
# Nobody sets this, so no Service sends the pod a query, whatever its labels.
readinessGates: [{conditionType: keeldns/serves}]
{{ include "keeldns.podSettings" . }}
{{- with (tpl (toYaml (.Values.affinity | default dict)) . | fromYaml).nodeAffinity }}
affinity: {nodeAffinity: {{ toJson . }}}
{{- end }}
{{- end }}

{{- define "keeldns.hook.container" -}}
{{ include "keeldns.image" . }}
terminationMessagePolicy: FallbackToLogsOnError
{{ include "keeldns.given" (dict "resources" .Values.resources) }}
securityContext:
  {{- include "keeldns.securityContext" (list . list) | nindent 2 }}
{{- end }}

{{/* Helm 4 shows a failed hook's log. Helm 3 shows its Job's reason, and setting that costs the pod, and so the log. */}}
{{- define "keeldns.hook.report" }}
{{- if and (first .).Values.rbac.create (hasPrefix "v3" (first .).Capabilities.HelmVersion.Version) }}
- -job={{ last . }}
{{- end }}
{{- end }}

{{- define "keeldns.hook.names" }}
{{- if and .facts.plain (not .facts.plain.tcp) }}
- -only=udp
{{- end }}
{{- range concat (list .facts.apiName) (.Values.verify.names | default list) | compact | uniq }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/*
Arguments that ask the release's Service, at the address that the kubelet fills in. The cluster's DNS must also be what
pods ask: their nameserver and search path lead to the API server's name.
*/}}
{{- define "keeldns.hook.lookup" }}
{{- $v := .Values }}
{{- $asPods := and $v.isClusterService $v.verify.clusterDNS .facts.servesCluster }}
{{- if and $v.deployment.enabled .facts.plain (ne (toString $v.service.clusterIP) "None") (or .facts.apiName $v.verify.names) }}
  {{- if $asPods }}
- -also=kubernetes.default.svc
  {{- end }}
- -server=$({{ .facts.service | upper | replace "-" "_" }}_SERVICE_HOST)
- -port={{ .facts.plain.servicePort }}
  {{- include "keeldns.hook.names" . }}
{{- else if or $asPods (not $v.deployment.enabled) }}
- kubernetes.default.svc
  {{- range $v.verify.names }}
- {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
