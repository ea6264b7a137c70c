{{/*
Every template starts with this. It checks the values, and works out what several templates need as .facts, once.
Helm also renders without a cluster, so whatever is looked up has a default.
*/}}
{{- define "keeldns.prepare" }}
{{- if not .facts }}
  {{- include "keeldns.fill" (list .Values (.Files.Get "files/added-values.yaml" | fromYaml)) }}
  {{- include "keeldns.refuse" . }}
  {{- $_ := set . "facts" (dict "image" (printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion))) }}
  {{- include "keeldns.facts.names" . }}
  {{- include "keeldns.facts.labels" . }}
  {{- include "keeldns.facts.corefile" . }}
  {{- include "keeldns.facts.ports" . }}
  {{- include "keeldns.guard" . }}
{{- end }}
{{- end }}

{{/* Gives a map the keys of a second that it lacks, at any depth. */}}
{{- define "keeldns.fill" }}
{{- $values := first . }}
{{- range $key, $default := last . }}
  {{- $value := index $values $key }}
  {{- if kindIs "invalid" $value }}
    {{- $_ := set $values $key $default }}
  {{- else if kindIs "map" $value }}
    {{- include "keeldns.fill" (list $value $default) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "keeldns.refuse" }}
{{- $v := .Values }}
{{- if or (not $v.image.repository) (regexMatch `(^|/)coredns/coredns$|^(k8s\.gcr\.io/)?coredns$` $v.image.repository) }}
  {{- fail "image.repository must name an image of keeldns, and there is no public one. Build yours in keeldns's source:\n    make image IMAGE=REGISTRY/keeldns:TAG PUSH=1\nThen add: --set image.repository=REGISTRY/keeldns,image.tag=TAG" }}
{{- end }}
{{- if and $v.deployment.enabled (not (or $v.servers $v.extraConfig $v.deployment.skipConfig)) }}
  {{- fail "servers is empty, so nothing would be served" }}
{{- end }}
{{- if $v.rbac.pspEnable }}
  {{- fail "rbac.pspEnable is not supported: PodSecurityPolicy left Kubernetes in 1.25. The replicas meet the restricted Pod Security Standard" }}
{{- end }}
{{- if and $v.hpa.enabled $v.autoscaler.enabled }}
  {{- fail "hpa.enabled and autoscaler.enabled would both set the number of replicas: choose one" }}
{{- end }}
{{- if and (eq $v.deployment.dnsPolicy "None") (not (or $v.deployment.dnsConfig $v.dnsConfig)) }}
  {{- fail "deployment.dnsPolicy None needs deployment.dnsConfig" }}
{{- end }}
{{- if and $v.nodeLocal.enabled (not $v.deployment.enabled) }}
  {{- fail "nodeLocal.enabled needs deployment.enabled. With the operator, use operator.resource.spec.nodeLocal" }}
{{- end }}
{{- if and $v.operator.resource.enabled $v.deployment.enabled }}
  {{- fail "with operator.resource.enabled the operator runs the replicas: set deployment.enabled to false" }}
{{- end }}
{{- if $v.operator.resource.enabled }}
  {{- $unused := dict "kernelCache" $v.kernelCache "besideKubeadm" $v.besideKubeadm "hpa" $v.hpa.enabled "autoscaler" $v.autoscaler.enabled "zoneFiles" $v.zoneFiles
    "service" (include "keeldns.given" $v.service) "prometheus.service" $v.prometheus.service.enabled "prometheus.monitor" $v.prometheus.monitor.enabled }}
  {{- range $key, $given := $unused }}
    {{- if $given }}{{ fail (printf "%s is for the chart's own replicas. The operator's follow operator.resource.spec" $key) }}{{ end }}
  {{- end }}
{{- end }}
{{- if $v.besideKubeadm }}
  {{- if not (and (eq .Release.Namespace "kube-system") $v.isClusterService) }}
    {{- fail "besideKubeadm needs the namespace kube-system, and isClusterService" }}
  {{- end }}
  {{- range $key, $value := omit $v.service "name" "clusterIP" }}
    {{- if $value }}{{ fail (printf "service.%s has no effect with besideKubeadm, since the Service is kubeadm's" $key) }}{{ end }}
  {{- end }}
  {{- if ne ($v.serviceType | default "ClusterIP") "ClusterIP" }}
    {{- fail "serviceType has no effect with besideKubeadm, since the Service is kubeadm's" }}
  {{- end }}
{{- end }}
{{- end }}
