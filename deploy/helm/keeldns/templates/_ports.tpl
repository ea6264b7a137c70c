{{/*
Works out from the servers:
  containerPorts, servicePorts
  metricsPort  that of the first prometheus plugin
  plain        where the hooks ask: port, servicePort and tcp of the plain DNS server that has the cluster, or else of the first
*/}}
{{- define "keeldns.facts.ports" }}
{{- $byNumber := dict }}
{{- range $server := .Values.servers }}
  {{- $number := .port | default 53 | int }}
  {{- $port := get $byNumber (toString $number) | default (dict "port" $number "servicePort" (.servicePort | default $number | int)) }}
  {{- $_ := set $byNumber (toString $number) (mergeOverwrite $port (include "keeldns.given" (pick . "nodePort" "hostPort") | fromYaml)) }}
  {{- $plain := false }}
  {{- range .zones | default (list dict) }}
    {{- $scheme := .scheme | default "dns://" | lower }}
    {{- if eq $scheme "dns://" }}{{ $plain = true }}{{ $_ := set $port "udp" true }}{{ end }}
    {{- if or (ne $scheme "dns://") (ne (toString .use_tcp) "false") }}{{ $_ := set $port "tcp" true }}{{ end }}
  {{- end }}
  {{- if and $plain (not $.facts.plain) }}{{ $_ := set $.facts "plain" $port }}{{ end }}
  {{- range .plugins }}
    {{- if and $plain (eq .name "kubernetes") }}{{ $_ := set $.facts "plain" $port }}{{ end }}
    {{- if and (eq .name "prometheus") (not $.facts.metricsPort) }}
      {{- $_ := set $.facts "metricsPort" (regexFind `:\d+$` (toString .parameters | trim) | trimPrefix ":" | default 9153 | int) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $container := list }}
{{- $service := list }}
{{- range $port := $byNumber }}
  {{- range $protocol := list "udp" "tcp" }}
    {{- if get $port $protocol }}
      {{- $both := dict "name" (printf "%s-%d" $protocol $port.port) "protocol" (upper $protocol) }}
      {{- $container = append $container (merge (dict "containerPort" $port.port) $both) }}
      {{- with $port.hostPort }}{{ $_ := set (last $container) "hostPort" (int .) }}{{ $_ = set $.facts "hostPorts" true }}{{ end }}
      {{- $service = append $service (merge (dict "port" $port.servicePort "targetPort" $port.port) $both) }}
      {{- with $port.nodePort }}{{ $_ := set (last $service) "nodePort" (int .) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with .facts.metricsPort }}
  {{- $container = append $container (dict "name" (printf "tcp-%d" .) "protocol" "TCP" "containerPort" .) }}
{{- end }}
{{- $_ := set .facts "containerPorts" $container }}
{{- $_ = set .facts "servicePorts" $service }}
{{- $_ = set .facts "liveService" (lookup "v1" "Service" .Release.Namespace .facts.service) }}
{{- if and .Values.deployment.enabled (not .Values.besideKubeadm) }}{{ include "keeldns.facts.twinPorts" . }}{{ end }}
{{- end }}

{{/*
Unless helm applies on the server's side, its patches tell a Service's ports apart by number alone. They cannot put TCP
beside UDP, and taking it away, as a rollback would, takes UDP too. So such a port moves from servicePorts to addedPorts,
which the trial hook adds and notes in an annotation, and it stays out of the manifest for good.
*/}}
{{- define "keeldns.facts.twinPorts" }}
{{- $live := .facts.liveService }}
{{- $patched := true }}
{{- range dig "metadata" "managedFields" list $live }}
  {{- if and (eq .operation "Apply") (hasPrefix "helm" .manager) }}{{ $patched = false }}{{ end }}
{{- end }}
{{- $noted := dig "metadata" "annotations" "keeldns/added-ports" "" $live | splitList "," }}
{{- $has := dict }}
{{- range dig "spec" "ports" list $live }}{{ $_ := set $has (printf "%s/%d" .protocol (int .port)) true }}{{ end }}
{{- $wants := dict }}
{{- range .facts.servicePorts }}{{ $_ := set $wants (printf "%s/%d" .protocol .port) true }}{{ end }}

{{- $own := list }}
{{- $added := list }}
{{- range .facts.servicePorts }}
  {{- $udp := printf "UDP/%d" .port }}
  {{- $tcp := printf "TCP/%d" .port }}
  {{- if and $patched (hasKey $has $udp) (hasKey $has $tcp) (not (hasKey $wants $tcp)) }}
    {{- fail (printf "use_tcp: false would have helm patch TCP off port %d of the Service, which takes UDP off too. Leave use_tcp out, or first upgrade once with helm 4's --server-side=true" .port) }}
  {{- end }}
  {{- $hooked := and $patched $.Values.verify.enabled $.Values.rbac.create (not (hasKey $has $tcp)) }}
  {{- if and (eq .protocol "TCP") (hasKey $has $udp) (hasKey $wants $udp) (or $hooked (has .name $noted)) }}
    {{- $added = append $added . }}
  {{- else }}
    {{- $own = append $own . }}
  {{- end }}
{{- end }}
{{- $_ := set .facts "servicePorts" $own }}
{{- $_ = set .facts "addedPorts" $added }}
{{- end }}
