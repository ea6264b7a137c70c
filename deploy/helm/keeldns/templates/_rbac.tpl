{{- define "keeldns.serverRules" -}}
- apiGroups: [""]
  resources: [endpoints, services, pods, namespaces]
  verbs: [list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
{{- if .Values.rbac.multiclusterEnable }}
- apiGroups: [multicluster.x-k8s.io]
  resources: [serviceexports, serviceimports]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{/* A binding without its metadata. Takes the root, the role's kind and name, and the account. */}}
{{- define "keeldns.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: {{ index . 2 | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ last . | quote }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}
