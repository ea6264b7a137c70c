# What --rbac-mode=reconcile needs beyond operator.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: coredns-operator-rbac
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [create]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    resourceNames: [system:coredns]
    verbs: [get, list, watch, update]
  # Kubernetes lets it grant only what it has itself. That is less than the right to escalate.
  - {apiGroups: [""], resources: [endpoints, services, pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: coredns-operator-rbac
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns-operator-rbac}
subjects:
  - {kind: ServiceAccount, name: coredns-operator, namespace: coredns-system}
