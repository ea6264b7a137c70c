{{- $name := printf "%s-%s" .Release.Name .Values.nameOverride }}
{{- $labels := dict "app.kubernetes.io/instance" .Release.Name "app.kubernetes.io/name" .Values.nameOverride "k8s-app" "coredns" | toJson }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}, labels: {{ $labels }}}
data:
  Corefile: |
    .:53 {
        health {
            lameduck 5s
        }
        ready
        reload
        kubernetes cluster.local in-addr.arpa ip6.arpa
        forward . /etc/resolv.conf
    }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}, labels: {{ $labels }}}
rules:
  - {apiGroups: [""], resources: [endpoints, services, pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: default, namespace: {{ .Release.Namespace }}}]
---
# It has no TCP.
apiVersion: v1
kind: Service
metadata: {name: {{ .Values.service.name }}, labels: {{ $labels }}}
spec:
  type: {{ .Values.serviceType }}
  clusterIP: {{ .Values.service.clusterIP }}
  loadBalancerIP: {{ .Values.service.loadBalancerIP }}
  selector: {{ $labels }}
  ports: [{name: udp-53, port: 53, protocol: UDP, targetPort: 53}]
---
# It has one replica, which a rollout stops at once, and whose successor is slow to count as ready.
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, labels: {helm.sh/chart: coredns-{{ .Chart.Version }}}}
spec:
  replicas: 1
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1, maxSurge: 25%}}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: default
      dnsPolicy: Default
      terminationGracePeriodSeconds: 30
      containers:
        - name: coredns
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          args: [-conf, /etc/coredns/Corefile]
          ports: [{name: udp-53, containerPort: 53, protocol: UDP}]
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            # Half of the real chart's, and still longer than a leaving replica would answer without a hand-over.
            initialDelaySeconds: 15
            periodSeconds: 5
            failureThreshold: 1
          volumeMounts: [{name: config-volume, mountPath: /etc/coredns}]
      volumes:
        - name: config-volume
          configMap: {name: {{ $name }}, items: [{key: Corefile, path: Corefile}]}
