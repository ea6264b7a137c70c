package manifests

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

func serviceAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{TypeMeta: kind("v1", "ServiceAccount"), ObjectMeta: named(Name)}
}

// ServerRBAC gives the ClusterRole of the DNS server, and its binding. They are kubeadm's.
func ServerRBAC() []Typed {
	const apiVersion = rbacv1.GroupName + "/v1"
	role := &rbacv1.ClusterRole{TypeMeta: kind(apiVersion, "ClusterRole"), ObjectMeta: named(RoleName), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"endpoints", "services", "pods", "namespaces"}, Verbs: []string{"list", "watch"}},
		{APIGroups: []string{"discovery.k8s.io"}, Resources: []string{"endpointslices"}, Verbs: []string{"list", "watch"}},
	}}
	binding := &rbacv1.ClusterRoleBinding{
		TypeMeta: kind(apiVersion, "ClusterRoleBinding"), ObjectMeta: named(RoleName),
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: RoleName},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: Name, Namespace: v1alpha1.Namespace}},
	}
	role.Namespace, binding.Namespace = "", ""
	return []Typed{role, binding}
}
