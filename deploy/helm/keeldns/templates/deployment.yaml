{{- include "keeldns.prepare" . }}
{{- if .Values.deployment.enabled }}
{{- $v := .Values }}
{{- $f := .facts }}
{{- $affinity := tpl (toYaml ($v.affinity | default dict)) . | fromYaml }}
{{- $scaled := or $v.hpa.enabled $v.autoscaler.enabled }}

{{- $surge := $v.rollingUpdate.maxSurge }}
{{- $crowded := or $f.hostPorts (dig "podAntiAffinity" "requiredDuringSchedulingIgnoredDuringExecution" false $affinity) (has (toString $surge) (list "0" "0%")) }}
{{- $unavailable := $v.rollingUpdate.maxUnavailable }}
{{- $fewest := $v.replicaCount }}
{{- if $v.hpa.enabled }}{{ $fewest = max 1 $v.hpa.minReplicas }}{{ else if $scaled }}{{ $fewest = max 1 $v.autoscaler.min }}{{ end }}
{{- if kindIs "invalid" $unavailable }}
  {{- $unavailable = $crowded | not | ternary 0 1 }}
{{- else if and (not $crowded) (or (ge (int $unavailable) (int $fewest)) (eq (toString $unavailable) "100%")) }}
  {{- /* Never all at once, which is what the coredns chart's defaults come to. */}}
  {{- $unavailable = max 0 (sub (int $fewest) 1) }}
{{- end }}

{{- /* Both rules hold within a revision, so that the old pods of a rollout do not crowd the new ones onto one node. */}}
{{- $byRevision := semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version }}
{{- if not (hasKey $affinity "podAntiAffinity") }}
  {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" $f.selector) }}
  {{- if $byRevision }}{{ $_ := set $term "matchLabelKeys" (list "pod-template-hash") }}{{ end }}
  {{- $_ := set $affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term))) }}
{{- end }}

{{- $grace := $v.terminationGracePeriodSeconds | default 30 | int }}
{{- /* kube-proxy holds clients to a leaving replica until that has failed its probe. The rest is for the hand-over. */}}
{{- $probe := $v.readinessProbe }}
{{- $unready := $probe.enabled | not | ternary 0 (mul ($probe.periodSeconds | default 10) ($probe.failureThreshold | default 3)) }}
{{- $lameduck := min (add $unready $v.preStopSleep) (max (div $grace 2) (min $v.preStopSleep $grace)) }}
{{- $handover := sub $grace (add1 $lameduck) }}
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
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ toJson $f.selector }}}
          {{- if $byRevision }}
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
            {{- /* It outlives the container. An emptyDir would too, but kubectl drain refuses a pod that has one. */}}
            - /dev/shm/keeldns
            - -lameduck
            - {{ $lameduck }}s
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
          {{- if and $hasToken (or $v.rbac.create $f.apiName) (gt $handover 0) }}
          lifecycle:
            preStop:
              exec:
                command: [/keeldns, hook, handover, -service={{ $f.service }}, -timeout={{ $handover }}s]
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            {{- include "keeldns.securityContext" (list . ($v.kernelCache | not | ternary list (list "BPF" "NET_ADMIN"))) | nindent 12 }}
          volumeMounts:
            - {name: config-volume, mountPath: /etc/coredns, readOnly: true}
            {{- include "keeldns.extraMounts" . | indent 12 }}
        {{- with $v.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: config-volume
          configMap:
            name: {{ $f.fullname | quote }}
        {{- include "keeldns.extraVolumes" . | indent 8 }}
{{- end }}
