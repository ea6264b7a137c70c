{{- /* files/operator has copies of deploy/operator's manifests, which "go generate ./deploy/helm" renews. */}}
{{- include "keeldns.prepare" . }}
{{- $v := .Values }}
{{- $keep := dict "helm.sh/resource-policy" "keep" }}
{{- if $v.operator.enabled }}
---
{{ $definition := .Files.Get "files/operator/addons.x-k8s.io_coredns.yaml" | fromYaml }}
{{- mergeOverwrite $definition (dict "metadata" (dict "annotations" $keep)) | toYaml }}

{{- $manifest := .Files.Get "files/operator/operator.yaml" | replace "KEELDNS_IMAGE" (quote .facts.image) }}
{{- range $manifest | replace "namespace: coredns-system" (printf "namespace: %q" .Release.Namespace) | splitList "\n---\n" }}
  {{- $object := fromYaml . }}
  {{- if eq $object.kind "Deployment" }}
    {{- $pod := $object.spec.template.spec }}
    {{- $container := set (first $pod.containers) "imagePullPolicy" ($v.image.pullPolicy | default "IfNotPresent") }}
    {{- with $v.image.pullSecrets }}
      {{- $_ := set $pod "imagePullSecrets" . }}
      {{- $_ = set $container "args" (append $container.args (printf "--image-pull-secret=%s" (first .).name)) }}
    {{- end }}
  {{- end }}
  {{- if and (ne $object.kind "Namespace") (or $v.rbac.create (not (hasPrefix "rbac." $object.apiVersion))) }}
---
{{ mergeOverwrite $object (dict "metadata" (dict "labels" ($v.customLabels | default dict) "annotations" ($v.customAnnotations | default dict))) | toYaml }}
  {{- end }}
{{- end }}

{{- if $v.rbac.create }}
{{- /* The rights of the operator's replicas, which outlive it. kubeadm would overwrite the name system:coredns. */}}
{{- $metadata := include "keeldns.metadata" (dict "root" . "name" "keeldns:coredns" "namespace" false "annotations" $keep) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $metadata }}
rules:
  {{- include "keeldns.serverRules" . | nindent 2 }}
---
{{ include "keeldns.binding" (list (dict "Release" (dict "Namespace" "kube-system")) "ClusterRole" "keeldns:coredns" "coredns") }}
{{ $metadata }}
{{- end }}
{{- end }}

{{- if $v.operator.resource.enabled }}
{{- if ne .Release.Namespace "kube-system" }}
  {{- fail "operator.resource.enabled needs the namespace kube-system" }}
{{- end }}
{{- if and $v.operator.enabled (not (.Capabilities.APIVersions.Has "addons.x-k8s.io/v1alpha1/CoreDNS")) }}
  {{- fail "helm needs the CRD before it can make a CoreDNS resource: install with operator.enabled alone, then upgrade with operator.resource.enabled" }}
{{- end }}
{{- $spec := deepCopy ($v.operator.resource.spec | default dict) }}
{{- /* With the image in it, a new image is a new generation, which the hook can wait for. */}}
{{- if not (or $spec.image $spec.version $spec.channel (eq (toString $spec.engine) "coredns")) }}
  {{- $_ := set $spec "image" .facts.image }}
{{- end }}
---
apiVersion: addons.x-k8s.io/v1alpha1
kind: CoreDNS
{{ include "keeldns.metadata" (dict "root" . "name" $v.operator.resource.name) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
