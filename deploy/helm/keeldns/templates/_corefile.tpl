{{- define "keeldns.corefile" }}
{{- range $name, $line := .Values.extraConfig }}
{{ $name }}{{ include "keeldns.parameters" ($line | default dict) }}
{{- end }}
{{- range .Values.servers }}
{{ range $i, $zone := .zones | default (list dict) }}{{ if $i }} {{ end }}{{ $zone.scheme }}{{ $zone.zone | default "." }}{{ end }}:{{ .port | default 53 | int }} {
  {{- range .plugins }}
    {{ .name }}{{ include "keeldns.parameters" . }}
    {{- with .configBlock }} {
{{ trim . | indent 8 }}
    }
    {{- end }}
  {{- end }}
}
{{- end }}
{{- end }}

{{/* JSON, since a template would write a million as 1e+06. */}}
{{- define "keeldns.parameters" }}
{{- with .parameters }} {{ kindIs "string" . | ternary (toString . | trim) (toJson .) }}{{ end }}
{{- end }}

{{- define "keeldns.facts.corefile" }}
{{- $files := dict "Corefile" (include "keeldns.corefile" . | replace "<no value>" "" | trim | printf "%s\n") }}
{{- range .Values.zoneFiles }}
  {{- if hasKey $files .filename }}{{ fail (printf "zoneFiles: there is already a file named %s" .filename) }}{{ end }}
  {{- $_ := set $files .filename .contents }}
{{- end }}
{{- $serving := lookup "v1" "ConfigMap" .Release.Namespace .facts.fullname | dig "data" "Corefile" "" }}
{{- $_ := set .facts "files" $files }}
{{- $next := .Values.deployment.skipConfig | not | ternary $files.Corefile $serving }}
{{- $_ = set .facts "apiName" (include "keeldns.apiName" $next) }}
{{- $_ = set .facts "servesCluster" (include "keeldns.servesCluster" $next) }}
{{- $_ = set .facts "servingAPIName" (include "keeldns.apiName" $serving) }}
{{- end }}

{{/* Not empty if a Corefile shows a whole cluster. */}}
{{- define "keeldns.servesCluster" }}
{{- if and (regexMatch `(?m)^\s*kubernetes\s` .) (not (regexMatch `(?m)^\s*(namespaces|namespace_labels|labels)\s` .)) }}yes{{ end }}
{{- end }}

{{/* The API server's name under such a Corefile, if its kubernetes line spells the domain out. */}}
{{- define "keeldns.apiName" }}
{{- if include "keeldns.servesCluster" . }}
  {{- $domains := list }}
  {{- range regexFindAll `\S+` (regexFind `(?m)^[ \t]*kubernetes[ \t][^{#\n]*` . | trim | trimPrefix "kubernetes") -1 }}
    {{- if and (regexMatch `^[\w-]+(\.[\w-]+)*\.?$` .) (not (regexMatch `(?i)(in-addr|ip6)\.arpa\.?$` .)) }}
      {{- $domains = append $domains (trimSuffix "." .) }}
    {{- end }}
  {{- end }}
  {{- with $domains }}kubernetes.default.svc.{{ first . }}{{ end }}
{{- end }}
{{- end }}
