{{- /*
Only in an upgrade from the coredns chart: a Job takes each of its pods out of the Service as the rollout ends it, since
CoreDNS may exit before kube-proxy has let go of it. It is no hook, which would start too late under --wait.
*/}}
{{- include "keeldns.prepare" . }}
{{- $v := .Values }}
{{- $pods := list }}
{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace .facts.deployment }}
{{- $selector := dig "spec" "selector" dict .facts.liveService }}
{{- if and $v.deployment.enabled $v.rbac.create $selector (hasPrefix "coredns-" (dig "metadata" "labels" "helm.sh/chart" "" $live)) }}
  {{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
    {{- $owner := get (.metadata.ownerReferences | default (list dict) | first) "name" }}
    {{- /* One that is already leaving may be ours from before a rollback, and the last that answers. */}}
    {{- if and (regexMatch (printf "^%s-[a-z0-9]+$" (regexQuoteMeta $.facts.deployment)) $owner) (not .metadata.deletionTimestamp) }}
      {{- $pods = append $pods .metadata.name }}
    {{- end }}
  {{- end }}
{{- end }}
{{- with $pods }}
{{- $name := include "keeldns.hook.name" (list $ "unlist") }}
{{- $metadata := include "keeldns.metadata" (dict "root" $ "name" $name "labels" (dict "app.kubernetes.io/name" "keeldns-hook" "k8s-app" "keeldns-hook")) }}
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules:
  - {apiGroups: [""], resources: [pods], resourceNames: {{ toJson . }}, verbs: [get, patch]}
---
{{ include "keeldns.binding" (list $ "Role" $name $name) }}
{{ $metadata }}
---
apiVersion: batch/v1
kind: Job
{{ $metadata }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ include "keeldns.hook.podLabels" $ }}
    spec:
      {{- include "keeldns.hook.pod" $ | nindent 6 }}
      serviceAccountName: {{ $name }}
      containers:
        - name: unlist
          {{- include "keeldns.hook.container" $ | nindent 10 }}
          args:
            - hook
            - unlist
            - -timeout={{ int $v.verify.rolloutSeconds }}s
            {{- range $key, $_ := $selector }}
            - -label={{ $key }}
            {{- end }}
            {{- range . }}
            - {{ . }}
            {{- end }}
{{- end }}
