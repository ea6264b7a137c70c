{{- /* A release is done once it has rolled out and answers, with or without --wait. */}}
{{- include "keeldns.prepare" . }}
{{- $v := .Values }}
{{- if and $v.verify.enabled (or (and $v.deployment.enabled (or $v.hpa.enabled $v.autoscaler.enabled (int $v.replicaCount))) $v.operator.resource.enabled) }}
{{- $name := include "keeldns.hook.name" (list . "verify") }}
{{- $events := "post-install,post-upgrade,post-rollback" }}
{{- $rollouts := list }}
{{- if $v.rbac.create }}
  {{- if $v.deployment.enabled }}
    {{- $rollouts = list (dict "kind" "deployment" "group" "apps" "plural" "deployments" "name" .facts.deployment) }}
  {{- else }}
    {{- $rollouts = list (dict "kind" "coredns" "group" "addons.x-k8s.io" "plural" "coredns" "name" $v.operator.resource.name) }}
  {{- end }}
  {{- if and $v.nodeLocal.enabled (ne (dig "updateStrategy" "type" "" $v.nodeLocal) "OnDelete") }}
    {{- $rollouts = append $rollouts (dict "kind" "daemonset" "group" "apps" "plural" "daemonsets" "name" "node-local-dns") }}
  {{- end }}
  {{- $rules := list }}
  {{- range $rollouts }}
    {{- $rules = append $rules (dict "apiGroups" (list .group) "resources" (list .plural) "resourceNames" (list .name) "verbs" (list "get")) }}
  {{- end }}
  {{- include "keeldns.hook.account" (dict "root" . "name" $name "events" $events "rules" $rules) }}
  {{- if eq (last $rollouts).kind "daemonset" }}
    {{- /* So as not to wait for the agents of nodes that are down. */}}
    {{- $role := printf "%s-verify" .facts.clusterRole }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "keeldns.hook.metadata" (dict "root" . "name" $role "events" $events "weight" 0 "namespace" false) }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
{{ include "keeldns.binding" (list . "ClusterRole" $role $name) }}
{{ include "keeldns.hook.metadata" (dict "root" . "name" $role "events" $events "weight" 1 "namespace" false) }}
  {{- end }}
{{- end }}
---
{{ include "keeldns.hook.job" (dict "root" . "name" $name "events" $events "seconds" $v.verify.rolloutSeconds) }}
      {{- if $v.rbac.create }}
      serviceAccountName: {{ $name }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      containers:
        - name: verify
          {{- include "keeldns.hook.container" . | nindent 10 }}
          args:
            - hook
            - verify
            - -timeout={{ int $v.verify.rolloutSeconds }}s
            {{- include "keeldns.hook.report" (list . $name) | indent 12 }}
            {{- range $rollouts }}
            - -rollout={{ .kind }}/{{ .name }}
            {{- end }}
            {{- include "keeldns.hook.lookup" . | indent 12 }}
{{- end }}
