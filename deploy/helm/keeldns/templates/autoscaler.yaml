{{- include "keeldns.prepare" . }}
{{- if .Values.autoscaler.enabled }}
{{- $a := .Values.autoscaler }}
{{- $name := printf "%s-autoscaler" .facts.fullname }}
{{- $selector := dict "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/name" (printf "%s-autoscaler" .facts.name) }}
{{- if .Values.isClusterService }}{{ $_ := set $selector "k8s-app" (printf "%s-autoscaler" .facts.app) }}{{ end }}
{{- $object := dict "root" . "name" $name "labels" $selector }}
{{- $linear := pick $a "coresPerReplica" "nodesPerReplica" "min" "max" "preventSinglePointFailure" "includeUnschedulableNodes" | toJson }}
apiVersion: v1
kind: ConfigMap
{{ include "keeldns.metadata" (dict "root" . "name" $name "labels" $selector "annotations" $a.configmap.annotations) }}
data:
  linear: {{ quote $linear }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "keeldns.metadata" $object }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $selector (.Values.customLabels | default dict) | toJson }}
      annotations: {{ mergeOverwrite (dict "checksum/configmap" (sha256sum $linear)) ($a.podAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "keeldns.given" (dict
        "priorityClassName" ($a.priorityClassName | default .Values.priorityClassName)
        "affinity" $a.affinity
        "tolerations" $a.tolerations
        "nodeSelector" $a.nodeSelector
        "imagePullSecrets" $a.image.pullSecrets
        "securityContext" $a.podSecurityContext) | nindent 6 }}
      containers:
        - name: autoscaler
          image: {{ printf "%s:%v" $a.image.repository $a.image.tag | quote }}
          command:
            - /cluster-proportional-autoscaler
            - --namespace={{ .Release.Namespace }}
            - --configmap={{ $name }}
            - --target=Deployment/{{ .facts.deployment }}
            - --logtostderr=true
            - --v=2
            {{- range $a.customFlags }}
            - {{ quote . }}
            {{- end }}
          {{- include "keeldns.given" (dict "imagePullPolicy" $a.image.pullPolicy "resources" $a.resources "securityContext" $a.securityContext) | nindent 10 }}
          {{- if $a.livenessProbe.enabled }}
          livenessProbe:
            {{- include "keeldns.probe" (list $a.livenessProbe 8080 "/healthz") | nindent 12 }}
          {{- end }}
        {{- with $a.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if .Values.rbac.create }}
{{- $clusterWide := include "keeldns.metadata" (dict "root" . "name" $name "labels" $selector "namespace" false) }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "keeldns.metadata" $object }}
{{ include "keeldns.given" (dict "imagePullSecrets" $a.image.pullSecrets) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $clusterWide }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [apps, extensions], resources: [deployments/scale], resourceNames: [{{ .facts.deployment | quote }}], verbs: [get, update]}
---
{{ include "keeldns.binding" (list . "ClusterRole" $name $name) }}
{{ $clusterWide }}
{{- end }}
{{- end }}
