// Package v1alpha1 is the CoreDNS resource, which describes a cluster's DNS. It extends the resource of the kops
// coredns-operator, whose fields keep their meaning.
//
// +kubebuilder:object:generate=true
// +groupName=addons.x-k8s.io
package v1alpha1

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go tool controller-gen object crd:allowDangerousTypes=true paths=. output:crd:dir=../../deploy/operator

// The resource's names.
const (
	Group      = "addons.x-k8s.io"
	Version    = "v1alpha1"
	APIVersion = Group + "/" + Version
	Kind       = "CoreDNS"
	Plural     = "coredns"
	// Namespace holds the resource, and all that serves.
	Namespace = "kube-system"
)

// Labels and annotations.
const (
	// ResourceLabel has the resource's name, on each object that was rendered from it.
	ResourceLabel = Group + "/coredns"
	// ManagedByLabel is ManagedBy on each object that the operator keeps in shape.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "keeldns-operator"
	// AcceptAnnotation, on the resource, names a revision that is rolled out whatever it answers.
	AcceptAnnotation = Group + "/accept-revision"
	// IgnoreAnnotation, on any object, has the operator leave it alone.
	IgnoreAnnotation = "addons.k8s.io/ignore"
)

// OriginalsName is the ConfigMap in which the operator saves objects as they were before it took them over. That is not
// in the resource's status, so that it outlives the resource.
const OriginalsName = "keeldns-original"

// ResourceOf names the resource from which the operator keeps an object in shape, if it does.
func ResourceOf(object metav1.Object) string {
	if labels := object.GetLabels(); labels[ManagedByLabel] == ManagedBy {
		return labels[ResourceLabel]
	}
	return ""
}

// AddToScheme registers the resource.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: Group, Version: Version}
	scheme.AddKnownTypes(version, &CoreDNS{}, &CoreDNSList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// CoreDNS describes a cluster's DNS. The oldest one in kube-system counts. Deleting it leaves DNS as it is.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=coredns,singular=coredns
// +kubebuilder:printcolumn:name="Engine",type=string,JSONPath=`.status.engine`
// +kubebuilder:printcolumn:name="Healthy",type=boolean,JSONPath=`.status.healthy`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name="Answering",type=integer,JSONPath=`.status.answering`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.status.dnsIP`,priority=1
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.status.image`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type CoreDNS struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the DNS that is wanted. Every field has a default.
	// +optional
	Spec Spec `json:"spec,omitzero"`
	// Status is what the operator last saw.
	// +optional
	Status Status `json:"status,omitzero"`
}

// CoreDNSList is a list of CoreDNS resources.
//
// +kubebuilder:object:root=true
type CoreDNSList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []CoreDNS `json:"items"`
}

// InCharge points to the one of a cluster's resources that has any effect, or is nil.
func InCharge(all []CoreDNS) (oldest *CoreDNS) {
	for i := range all {
		r := &all[i]
		if r.Namespace != Namespace || r.DeletionTimestamp != nil {
			continue
		}
		if oldest == nil || cmp.Or(r.CreationTimestamp.Compare(oldest.CreationTimestamp.Time), strings.Compare(r.Name, oldest.Name)) < 0 {
			oldest = r
		}
	}
	return oldest
}
