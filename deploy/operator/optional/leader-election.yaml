# What --leader-elect needs beyond operator.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: coredns-operator-leader-election
  namespace: coredns-system
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [coredns-operator], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: coredns-operator-leader-election
  namespace: coredns-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: coredns-operator-leader-election}
subjects:
  - {kind: ServiceAccount, name: coredns-operator, namespace: coredns-system}
