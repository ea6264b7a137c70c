{{/* Refuses what would cut clients off from a Service, and yet pass the hooks, which ask wherever the new values say. */}}
{{- define "keeldns.guard" }}
{{- $v := .Values }}
{{- $f := .facts }}
{{- if and $v.besideKubeadm $v.deployment.enabled (not (and $f.plain $f.plain.tcp (eq $f.plain.port 53))) }}
  {{- fail "besideKubeadm needs a server on port 53, with TCP: that is where kubeadm's Service sends queries" }}
{{- end }}
{{- if and $v.verify.names $v.deployment.enabled (or (not $f.plain) (eq (toString $v.service.clusterIP) "None")) }}
  {{- fail "verify.names needs a server for plain DNS, and a Service that has a cluster IP" }}
{{- end }}
{{- if and $v.verify.enabled $v.verify.clusterDNS }}
  {{- range $live := (lookup "v1" "Service" .Release.Namespace "").items }}
    {{- $ours := eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" .) $.Release.Name }}
    {{- $labels := .metadata.labels | default dict }}
    {{- if and $ours (hasKey $labels "kubernetes.io/cluster-service") (ne (get $labels "app.kubernetes.io/name") "node-local-dns") }}
      {{- range .spec.ports }}
        {{- if and (eq .protocol "UDP") (eq (int .port) 53) }}
          {{- with include "keeldns.guard.harm" (list $ $live .) }}
            {{- fail (printf "the Service %s answers at %s:53, and these values %s. If no pod depends on it, set verify.clusterDNS to false" $live.metadata.name $live.spec.clusterIP .) }}
          {{- end }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* What the release would do to a Service's port 53, if anything. Takes the root, the Service and the port. */}}
{{- define "keeldns.guard.harm" }}
{{- $v := (first .).Values }}
{{- $f := (first .).facts }}
{{- $live := index . 1 }}
{{- $target := "" }}
{{- range $f.servicePorts }}{{ if and (eq .protocol "UDP") (eq .port 53) }}{{ $target = toString .targetPort }}{{ end }}{{ end }}
{{- $served := list }}
{{- range $live.spec.ports }}{{ $served = append $served (toString .targetPort) }}{{ end }}
{{- $missed := false }}
{{- range $key, $value := $v.service.selector }}{{ $missed = or $missed (ne $value (get $f.podLabels $key)) }}{{ end }}

{{- if or (not $v.deployment.enabled) $v.besideKubeadm (ne $live.metadata.name $f.service) -}}
would delete it: keep service.name and the release's other values
{{- else if not $target -}}
would take that port away: give a server port or servicePort 53
{{- else if not (has $target $served) -}}
would point it at port {{ $target }} before any replica listens there: first serve both ports for one release
{{- else if and $missed (not (deepEqual $v.service.selector $live.spec.selector)) -}}
would give it a service.selector that the replicas' labels do not match
{{- end }}
{{- end }}
