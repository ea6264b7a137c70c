# What the kops manifest makes. A program that does nothing stands in for its operator.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: coredns.addons.x-k8s.io}
spec:
  group: addons.x-k8s.io
  scope: Namespaced
  names: {kind: CoreDNS, plural: coredns, singular: coredns}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: Namespace
metadata: {name: coredns-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns-operator, namespace: coredns-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns-operator, namespace: coredns-system}
spec:
  selector:
    matchLabels: {k8s-app: coredns-operator, k8s-addon: coredns}
  template:
    metadata:
      labels: {k8s-app: coredns-operator, k8s-addon: coredns}
    spec:
      serviceAccountName: coredns-operator
      terminationGracePeriodSeconds: 1
      containers:
        - name: manager
          image: CLIENT_IMAGE
          resources:
            limits: {cpu: 100m, memory: 30Mi}
---
# It lacks endpointslices.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:coredns"}
rules:
  - {apiGroups: [""], resources: [endpoints, services, pods, namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:coredns"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:coredns"}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
---
# The CoreDNS of the tests needs them all the same.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: slices}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: slices}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slices}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
