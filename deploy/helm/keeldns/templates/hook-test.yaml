{{- include "keeldns.prepare" . }}
{{- if or .Values.deployment.enabled .Values.operator.resource.enabled }}
{{- with include "keeldns.hook.lookup" . }}
apiVersion: v1
kind: Pod
{{ include "keeldns.hook.metadata" (dict "root" $ "name" (include "keeldns.hook.name" (list $ "test")) "events" "test" "weight" 0 "labels" (include "keeldns.hook.podLabels" $ | fromJson)) }}
spec:
  {{- include "keeldns.hook.pod" $ | nindent 2 }}
  automountServiceAccountToken: false
  containers:
    - name: lookup
      {{- include "keeldns.hook.container" $ | nindent 6 }}
      args:
        - lookup
        - -timeout={{ int $.Values.verify.trialSeconds }}s
        {{- indent 8 . }}
{{- end }}
{{- end }}
