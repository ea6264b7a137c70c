{{- include "keeldns.prepare" . }}
{{- $given := .Values.podDisruptionBudget | default dict }}
{{- $wanted := and .Values.deployment.enabled (ne (toString $given.enabled) "false") }}
{{- if and $wanted (not $given) }}
  {{- /* A pod that two budgets select cannot be evicted at all. */}}
  {{- range (lookup "policy/v1" "PodDisruptionBudget" .Release.Namespace "").items }}
    {{- $selects := and .spec.selector (ne .metadata.name $.facts.fullname) }}
    {{- range $key, $value := dig "spec" "selector" "matchLabels" dict . }}
      {{- $selects = and $selects (eq $value (get $.facts.podLabels $key)) }}
    {{- end }}
    {{- range dig "spec" "selector" "matchExpressions" list . }}
      {{- $in := has (get $.facts.podLabels .key) (.values | default list) }}
      {{- $exists := hasKey $.facts.podLabels .key }}
      {{- $selects = and $selects (get (dict "In" $in "NotIn" (not $in) "Exists" $exists "DoesNotExist" (not $exists)) .operator) }}
    {{- end }}
    {{- if $selects }}{{ $wanted = false }}{{ end }}
  {{- end }}
{{- end }}
{{- if $wanted }}
{{- $spec := omit $given "enabled" }}
{{- if not (pick $spec "minAvailable" "maxUnavailable") }}{{ $_ := set $spec "maxUnavailable" 1 }}{{ end }}
{{- if not $spec.selector }}{{ $_ := set $spec "selector" (.Values.deployment.selector | default (dict "matchLabels" .facts.selector)) }}{{ end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "keeldns.metadata" (dict "root" . "name" .facts.fullname) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
