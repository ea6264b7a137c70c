{{- define "central replicas"}}
  selector:
    k8s-app: kube-dns
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: 53}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: 53}
{{- end}}

{{- define "node pod"}}
      hostNetwork: true
      dnsPolicy: Default
{{- with .PullSecrets}}
      imagePullSecrets:
{{- range .}}
        - name: {{json .}}
{{- end}}
{{- end}}
      priorityClassName: {{or .PriorityClass "system-node-critical" | json}}
      nodeSelector: {{json .NodeSelector}}
      tolerations:
        - operator: Exists
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
{{- end}}

{{- define "node container"}}
          image: {{json .Image}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, NET_BIND_SERVICE{{if .KernelCache}}, BPF{{end}}]
          startupProbe:
            exec:
              command: [/keeldns, node, -ready, -pidfile=/run/keeldns/pid]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
{{- end}}
