{{- /* Before anything changes, a pod like the replicas checks the new Corefile, serves it to itself and resolves names. */}}
{{- include "keeldns.prepare" . }}
{{- if and .Values.deployment.enabled .Values.verify.enabled }}
{{- $v := .Values }}
{{- $f := .facts }}
{{- $name := include "keeldns.hook.name" (list . "trial") }}
{{- $events := "pre-install,pre-upgrade" }}
{{- if not $v.deployment.skipConfig }}
apiVersion: v1
kind: ConfigMap
{{ include "keeldns.hook.metadata" (dict "root" . "name" $name "events" $events "weight" 0) }}
data:
  {{- toYaml $f.files | nindent 2 }}
{{- end }}

{{- /* Without rights of its own it borrows the replicas' account. If that is yet to be made, it only checks. */}}
{{- $account := $f.account }}
{{- if $v.rbac.create }}
  {{- $account = $name }}
  {{- $rules := list }}
  {{- if $f.addedPorts }}
    {{- $rules = list (dict "apiGroups" (list "") "resources" (list "services") "resourceNames" (list $f.service) "verbs" (list "get" "patch")) }}
  {{- end }}
  {{- include "keeldns.hook.account" (dict "root" . "name" $name "events" $events "rules" $rules) }}
  {{- $role := printf "%s-trial" $f.clusterRole }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "keeldns.hook.metadata" (dict "root" . "name" $role "events" $events "weight" 0 "namespace" false) }}
rules:
  {{- include "keeldns.serverRules" . | nindent 2 }}
---
{{ include "keeldns.binding" (list . "ClusterRole" $role $name) }}
{{ include "keeldns.hook.metadata" (dict "root" . "name" $role "events" $events "weight" 1 "namespace" false) }}
{{- else if and $f.ownAccount (not (lookup "v1" "ServiceAccount" .Release.Namespace $account)) }}
  {{- $account = "" }}
{{- end }}
---
{{ include "keeldns.hook.job" (dict "root" . "name" $name "events" $events "seconds" $v.verify.trialSeconds) }}
      serviceAccountName: {{ $account | default "default" | quote }}
      {{- include "keeldns.resolver" . | nindent 6 }}
      {{- if or $v.initContainers $v.extraContainers }}
      initContainers:
        {{- range $v.initContainers }}
        - {{ toJson . }}
        {{- end }}
        {{- /* The Corefile may forward to one. As sidecars they end with the trial. Their ports could clash on the host. */}}
        {{- range $v.extraContainers }}
        - {{ set (omit . "ports" "livenessProbe" "readinessProbe") "restartPolicy" "Always" | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: coredns
          {{- include "keeldns.hook.container" . | nindent 10 }}
          args:
            - hook
            - trial
            - -conf=/etc/coredns/Corefile
            - -timeout={{ int $v.verify.trialSeconds }}s
            {{- include "keeldns.hook.report" (list . $name) | indent 12 }}
            - -service={{ $f.service }}
            {{- if and $f.addedPorts $v.rbac.create }}
            - {{ printf "-add-ports=%s" (toJson $f.addedPorts) | quote }}
            {{- end }}
            {{- if $account }}
            - -server=$(KEELDNS_POD_IP)
            {{- if $v.livenessProbe.enabled }}
            - -probe=8080/health
            {{- end }}
            {{- if $v.readinessProbe.enabled }}
            - -probe=8181/ready
            {{- end }}
            {{- with $f.plain }}
            - -port={{ .port }}
            - -service-port={{ .servicePort }}
            {{- if $v.verify.keep }}
            {{- range concat (list $f.servingAPIName) $v.verify.keep | compact | uniq }}
            - {{ printf "-keep=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- include "keeldns.hook.names" $ | indent 12 }}
            {{- end }}
            {{- end }}
          env:
            - {name: KEELDNS_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- range $v.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            - {name: config-volume, mountPath: /etc/coredns}
            {{- include "keeldns.extraMounts" . | indent 12 }}
      volumes:
        - name: config-volume
          configMap:
            name: {{ $v.deployment.skipConfig | not | ternary $name $f.fullname | quote }}
        {{- include "keeldns.extraVolumes" . | indent 8 }}
{{- end }}
