apiVersion: v1
kind: Namespace
metadata:
  name: coredns-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coredns-operator
rules:
  - {apiGroups: [addons.x-k8s.io], resources: [coredns], verbs: [list, watch]}
  - {apiGroups: [addons.x-k8s.io], resources: [coredns/status], verbs: [update]}
  # To autoscale, and to know where a replica could run.
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  # To count Services, and to find the Service range.
  - {apiGroups: [""], resources: [services], verbs: [list]}
  - {apiGroups: [""], resources: [services], resourceNames: [kubernetes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coredns-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns-operator}
subjects:
  - {kind: ServiceAccount, name: coredns-operator, namespace: coredns-system}
---
# Kubernetes cannot limit create by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: coredns-operator
  namespace: kube-system
rules:
  # A revision's ConfigMap is named after its content.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [coredns, keeldns-original, node-local-dns-corefile], verbs: [update]}
  - {apiGroups: [""], resources: [services, serviceaccounts], verbs: [list, watch, create]}
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kube-dns, kube-dns-upstream, kube-dns-fallback, kube-dns-fallback-v6, node-local-dns]
    verbs: [get, update, delete]
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [coredns, node-local-dns], verbs: [get, update, delete]}
  - {apiGroups: [apps], resources: [deployments, daemonsets], verbs: [list, watch, create]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [coredns, keeldns], verbs: [get, update, delete]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [node-local-dns, node-local-dns-cleanup], verbs: [get, update, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [coredns], verbs: [get, update, delete]}
  # To ask each replica, to try a revision, and to take a replica that is leaving out of the Service.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch]}
  - {apiGroups: [""], resources: [pods], resourceNames: [keeldns-trial], verbs: [get, delete]}
  # To move replicas apart, and to replace one that the scheduler has forgotten.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # To retarget an autoscaler of the Deployment that was taken over.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [coredns-autoscaler, dns-autoscaler, kube-dns-autoscaler], verbs: [update]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], resourceNames: [coredns], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: coredns-operator
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coredns-operator}
subjects:
  - {kind: ServiceAccount, name: coredns-operator, namespace: coredns-system}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: coredns-operator
  namespace: coredns-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns-operator
  namespace: coredns-system
  labels:
    k8s-app: coredns-operator
spec:
  replicas: 1
  # Without leader election, two must not run at once.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      k8s-app: coredns-operator
  template:
    metadata:
      labels:
        k8s-app: coredns-operator
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: coredns-operator
      # It must work while the cluster has no DNS.
      dnsPolicy: Default
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: KEELDNS_IMAGE
          command: [/manager]
          args:
            - --enable-leader-election=false
            - --rbac-mode=ignore
            - --image
            - KEELDNS_IMAGE
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: 8081}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 30Mi}
            limits: {memory: 100Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
