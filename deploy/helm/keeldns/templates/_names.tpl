{{/* Names, labels and selectors are the coredns chart's, so that an upgrade from it is a rolling update. */}}
{{- define "keeldns.facts.names" }}
{{- $v := .Values }}
{{- $name := $v.nameOverride | default "coredns" }}
{{- $fullname := include "keeldns.clip" ($v.fullnameOverride | default (printf "%s-%s" .Release.Name $name)) }}
{{- if and (not $v.fullnameOverride) (contains $name .Release.Name) }}
  {{- /* The coredns chart has used the short name since 1.29. A release from before keeps its long one. */}}
  {{- $older := lookup "v1" "ConfigMap" .Release.Namespace $fullname | default (lookup "apps/v1" "Deployment" .Release.Namespace $fullname) }}
  {{- if ne (dig "metadata" "labels" "app.kubernetes.io/instance" "" $older) .Release.Name }}
    {{- $fullname = include "keeldns.clip" .Release.Name }}
  {{- end }}
{{- end }}
{{- if and $v.besideKubeadm (has "coredns" (list $fullname $v.deployment.name)) }}
  {{- fail "with besideKubeadm the name coredns is kubeadm's: call the release keeldns, or set fullnameOverride" }}
{{- end }}
{{- $ownAccount := $v.serviceAccount.create }}
{{- if kindIs "invalid" $ownAccount }}
  {{- $ownAccount = and $v.rbac.create (not $v.serviceAccount.name) }}
{{- end }}
{{- $_ := merge .facts (dict
  "name" (include "keeldns.clip" $name)
  "fullname" $fullname
  "app" (include "keeldns.clip" ($v.k8sAppLabelOverride | default "coredns"))
  "deployment" ($v.deployment.name | default $fullname)
  "service" ($v.service.name | default (ternary "kube-dns" $fullname (not (not $v.besideKubeadm))))
  "ownAccount" $ownAccount
  "account" ($v.serviceAccount.name | default (ternary $fullname "default" (not (not $ownAccount))))
  "clusterRole" ($v.clusterRole.nameOverride | default $fullname)) }}
{{- end }}

{{- define "keeldns.clip" }}{{ . | trunc 63 | trimSuffix "-" }}{{ end }}

{{- define "keeldns.facts.labels" }}
{{- $selector := dict "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/name" .facts.name }}
{{- $labels := dict "app.kubernetes.io/managed-by" .Release.Service "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_") }}
{{- if .Values.isClusterService }}
  {{- $_ := set $selector "k8s-app" .facts.app }}
  {{- $_ = merge $labels (dict "kubernetes.io/cluster-service" "true" "kubernetes.io/name" "CoreDNS") }}
{{- end }}
{{- $_ := set .facts "labels" (merge $labels $selector) }}
{{- if .Values.besideKubeadm }}
  {{- /* Only the pods: kubeadm fails on a second Deployment with this label. */}}
  {{- $_ = set $selector "k8s-app" "kube-dns" }}
{{- end }}
{{- $_ = set .facts "selector" $selector }}
{{- $_ = set .facts "podLabels" (mergeOverwrite dict $selector (.Values.customLabels | default dict) (.Values.podLabels | default dict)) }}
{{- end }}

{{/* An object's metadata. Takes root and name, and may take labels, annotations, and namespace (false for none). */}}
{{- define "keeldns.metadata" -}}
{{- $v := .root.Values -}}
metadata:
  name: {{ .name | quote }}
  {{- if not (kindIs "bool" .namespace) }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- mergeOverwrite dict .root.facts.labels ($v.customLabels | default dict) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with mergeOverwrite dict ($v.customAnnotations | default dict) (.annotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* The entries of a map that are not empty, as lines of YAML. */}}
{{- define "keeldns.given" -}}
{{- $given := dict }}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $given $key $value }}{{ end }}{{ end }}
{{- if $given }}{{ toYaml $given }}{{ end }}
{{- end }}

{{/* Values that hold templates call these by the coredns chart's names. */}}
{{- define "coredns.name" }}{{ .facts.name }}{{ end }}
{{- define "coredns.fullname" }}{{ .facts.fullname }}{{ end }}
{{- define "coredns.k8sapplabel" }}{{ get .facts.selector "k8s-app" | default .facts.app }}{{ end }}
