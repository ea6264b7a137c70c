# What a cluster with the Multi-Cluster Services API adds: the resource, here without a schema, and the right to read it.
kind: CustomResourceDefinition
metadata:
  name: serviceimports.multicluster.x-k8s.io
spec:
  group: multicluster.x-k8s.io
  scope: Namespaced
  names: {kind: ServiceImport, plural: serviceimports}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
kind: ClusterRole
metadata: {name: multicluster-dns}
rules:
- {apiGroups: [multicluster.x-k8s.io], resources: [serviceimports], verbs: [list, watch]}
---
kind: ClusterRoleBinding
metadata: {name: multicluster-dns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: multicluster-dns}
subjects: [{kind: User, name: dns}]
