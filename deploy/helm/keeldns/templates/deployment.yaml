{{- include "keeldns.prepare" . }}
{{- if .Values.deployment.enabled }}
{{- $v := .Values }}
{{- $f := .facts }}
{{- $affinity := tpl (toYaml ($v.affinity | default dict)) . | fromYaml }}
{{- $scaled := or $v.hpa.enabled $v.autoscaler.enabled }}

{{- $surge := $v.rollingUpdate.maxSurge }}
{{- $crowded := or $f.hostPorts (dig "podAntiAffinity" "requiredDuringSchedulingIgnoredDuringExecution" false $affinity) (has (toString $surge) (list "0" "0%")) }}
{{- $unavailable := $v.rollingUpdate.maxUnavailable }}
{{- if kindIs "invalid" $unavailable }}
  {{- $unavailable = $crowded | not | ternary 0 1 }}
{{- else if and (not (or $crowded $scaled)) (or (ge (int $unavailable) (int $v.replicaCount)) (eq (toString $unavailable) "100%")) }}
  {{- /* Never all at once, which is what the coredns chart's defaults come to. */}}
  {{- $unavailable = max 0 (sub (int $v.replicaCount) 1) }}
{{- end }}

{{- if not (hasKey $affinity "podAntiAffinity") }}
  {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $f.selector) }}
  {{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term))) }}
{{- end }}

{{- $grace := $v.terminationGracePeriodSeconds | default 30 | int }}
{{- $version := regexReplaceAll `[^\w.-]` (toString ($v.image.tag | default .Chart.AppVersion)) "-" | trunc 63 | trimAll "-_." }}
apiVersion: apps/v1
kind: Deployment
{{ include "keeldns.metadata" (dict "root" . "name" $f.deployment "labels" (dict "app.kubernetes.io/version" $version) "annotations" $v.deployment.annotations) }}
spec:
  {{- if not $scaled }}
  replicas: {{ int $v.replicaCount }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: {{ $surge }}
      maxUnavailable: {{ $unavailable }}
  selector:
    {{- $v.deployment.selector | default (dict "matchLabels" $f.selector) | toYaml | nindent 4 }}
  template:
    metadata:
      labels:
        {{- toYaml $f.podLabels | nindent 8 }}
      annotations:
        {{- mergeOverwrite (dict "checksum/config" (toJson $f.files | sha256sum)) ($v.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $f.account | quote }}
      {{- $hasToken := ne (toString $v.automountServiceAccountToken) "false" }}
      {{- if not $hasToken }}
      automountServiceAccountToken: false
      {{- end }}
      terminationGracePeriodSeconds: {{ $grace }}
      {{- include "keeldns.podSettings" . | nindent 6 }}
      {{- include "keeldns.resolver" . | nindent 6 }}
      affinity:
        {{- toYaml $affinity | nindent 8 }}
      topologySpreadConstraints:
        {{- with $v.topologySpreadConstraints }}
        {{- tpl (toYaml .) $ | nindent 8 }}
        {{- else }}
        {{- /* By revision, so that the old pods of a rollout do not crowd the new ones onto one node. */}}
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ toJson $f.selector }}}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      {{- with $v.initContainers }}
      initContainers:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: coredns
          {{- include "keeldns.image" . | nindent 10 }}
          args:
            - -conf
            - /etc/coredns/Corefile
            - -state-dir
            - /var/lib/keeldns
            {{- if $v.kernelCache }}
            - -kernel-cache
            - eth0
            {{- end }}
          {{- include "keeldns.given" (dict "env" $v.env "resources" $v.resources "ports" $f.containerPorts) | nindent 10 }}
          {{- if $v.livenessProbe.enabled }}
          livenessProbe:
            {{- include "keeldns.probe" (list $v.livenessProbe 8080 "/health") | nindent 12 }}
          {{- end }}
          {{- if $v.readinessProbe.enabled }}
          readinessProbe:
            {{- include "keeldns.probe" (list $v.readinessProbe 8181 "/ready") | nindent 12 }}
          {{- end }}
          {{- with int $v.preStopSleep }}
          lifecycle:
            preStop:
              exec:
                command:
                  - /keeldns
                  - hook
                  - handover
                  - -drain={{ . }}s
                  {{- if and $hasToken (or $v.rbac.create $f.apiName) }}
                  - -service={{ $f.service }}
                  - -timeout={{ max . (sub $grace 10) }}s
                  {{- end }}
          {{- end }}
          securityContext:
            {{- include "keeldns.securityContext" (list . ($v.kernelCache | not | ternary list (list "BPF" "NET_ADMIN"))) | nindent 12 }}
          volumeMounts:
            - {name: config-volume, mountPath: /etc/coredns}
            - {name: keeldns-state, mountPath: /var/lib/keeldns}
            {{- include "keeldns.extraMounts" . | indent 12 }}
        {{- with $v.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: config-volume
          configMap:
            name: {{ $f.fullname | quote }}
        - name: keeldns-state
          emptyDir: {}
        {{- include "keeldns.extraVolumes" . | indent 8 }}
{{- end }}
