{{/* What the replicas share with the trial's pod, and with a node agent that runs their Corefile. */}}

{{- define "keeldns.extraMounts" }}
{{- range .Values.extraSecrets }}
- {{ dict "name" .name "mountPath" .mountPath "readOnly" true | toJson }}
{{- end }}
{{- range .Values.extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "keeldns.extraVolumes" }}
{{- range .Values.extraSecrets }}
- {{ dict "name" .name "secret" (dict "secretName" .name "defaultMode" (.defaultMode | default 0440 | int)) | toJson }}
{{- end }}
{{- range .Values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* CoreDNS once ran as root. The group lets the image's user read a Secret, whatever its mode. */}}
{{- define "keeldns.secretGroup" }}
{{- $mounted := .Values.extraSecrets }}
{{- range .Values.extraVolumes }}{{ if or .secret .projected }}{{ $mounted = true }}{{ end }}{{ end }}
{{- if $mounted }}fsGroup: 65532{{ end }}
{{- end }}

{{- define "keeldns.podSettings" }}
{{- $v := .Values }}
{{- $priority := $v.priorityClassName }}
{{- if and (kindIs "invalid" $priority) $v.isClusterService (eq .Release.Namespace "kube-system") }}
  {{- $priority = "system-cluster-critical" }}
{{- end }}
{{- include "keeldns.given" (dict
  "priorityClassName" $priority
  "nodeSelector" $v.nodeSelector
  "tolerations" $v.tolerations
  "imagePullSecrets" $v.image.pullSecrets
  "securityContext" (mergeOverwrite (include "keeldns.secretGroup" . | fromYaml) ($v.podSecurityContext | default dict))) }}
{{- end }}

{{- define "keeldns.resolver" }}
{{- include "keeldns.given" (dict
  "dnsPolicy" (and .Values.isClusterService .Values.deployment.dnsPolicy)
  "dnsConfig" (.Values.deployment.dnsConfig | default .Values.dnsConfig)) }}
{{- end }}

{{/* Takes the root and a list of further capabilities. */}}
{{- define "keeldns.securityContext" }}
{{- $v := (first .).Values }}
{{- $context := deepCopy ($v.securityContext | default dict) }}
{{- $pod := $v.podSecurityContext | default dict }}
{{- if not (or (pick $context "runAsUser" "runAsNonRoot") (pick $pod "runAsUser" "runAsNonRoot")) }}
  {{- $_ := set $context "runAsNonRoot" true }}
{{- end }}
{{- /* The image's user is not root, and gets no port below 1024 without this. */}}
{{- $add := concat (dig "capabilities" "add" list $context) (list "NET_BIND_SERVICE") (last .) | uniq }}
{{- mergeOverwrite $context (dict "capabilities" (dict "add" $add)) | toYaml }}
{{- end }}

{{- define "keeldns.image" -}}
image: {{ .facts.image | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy | default "IfNotPresent" }}
{{- end }}

{{/* Takes a probe's values, and its port and path. */}}
{{- define "keeldns.probe" -}}
{{- $timing := omit (first .) "enabled" }}
{{- set $timing "httpGet" (dict "port" (index . 1) "path" (last .) "scheme" "HTTP") | toYaml }}
{{- end }}
