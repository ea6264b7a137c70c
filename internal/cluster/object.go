// Package cluster holds what DNS needs to know of a Kubernetes cluster.
//
// A Store is fed Objects by one of the packages below this one. It keeps each as a record: one short string without
// pointers, which is cheap to hold, to compare and to save. Every read names the Signal behind it to a Dependent.
package cluster

import (
	"fmt"
	"net/netip"
	"slices"
)

// Kind is a kind of Kubernetes object. Snapshots hold these numbers.
type Kind uint8

// The kinds.
const (
	Namespaces Kind = iota
	Services
	EndpointSlices
	Pods
	ServiceImports
	kinds
)

// String is the name in an object's kind field.
func (k Kind) String() string {
	return [kinds]string{"Namespace", "Service", "EndpointSlice", "Pod", "ServiceImport"}[k]
}

// Group is the kind's API group.
func (k Kind) Group() string {
	return [kinds]string{EndpointSlices: "discovery.k8s.io", ServiceImports: "multicluster.x-k8s.io"}[k]
}

// ParseKind is the reverse of Kind.String.
func ParseKind(name string) (Kind, bool) {
	for kind := range kinds {
		if kind.String() == name {
			return kind, true
		}
	}
	return 0, false
}

// The labels that tie an EndpointSlice to a Service, or to a ServiceImport and the cluster that it came from.
const (
	ServiceLabel = "kubernetes.io/service-name"
	ImportLabel  = "multicluster.kubernetes.io/service-name"
	ClusterLabel = "multicluster.kubernetes.io/source-cluster"
)

// EndedPhases are those of a Pod whose address may already be another's. Sources leave such Pods out.
func EndedPhases() []string { return []string{"Succeeded", "Failed", "Unknown"} }

// Object is an object of any Kind on its way into a Store, which keeps no part of it.
type Object struct {
	Kind            Kind
	Namespace, Name string
	Labels          []Label

	// Addresses are the cluster IPs of a Service or ServiceImport, or the addresses of a Pod.
	Addresses []netip.Addr
	// Ports are those of a Service, ServiceImport or EndpointSlice.
	Ports []Port

	Type         ServiceType
	ExternalName string
	// External are a Service's external IPs and load balancers.
	External []Host

	// Endpoints are those of an EndpointSlice that are ready.
	Endpoints []Endpoint

	// Terminating marks a Pod that is being deleted.
	Terminating bool
}

// Reset empties o, and keeps its memory for the next object.
func (o *Object) Reset(kind Kind) {
	*o = Object{
		Kind: kind, Labels: o.Labels[:0], Addresses: o.Addresses[:0], Ports: o.Ports[:0],
		External: o.External[:0], Endpoints: o.Endpoints[:0],
	}
}

// Label returns the value of a label, or "".
func (o *Object) Label(key string) string {
	for _, label := range o.Labels {
		if label.Key == key {
			return label.Value
		}
	}
	return ""
}

// AddAddress adds to Addresses, unless the address is there already.
func (o *Object) AddAddress(address netip.Addr) {
	if !slices.Contains(o.Addresses, address) {
		o.Addresses = append(o.Addresses, address)
	}
}

// Label is a label of an object.
type Label struct{ Key, Value string }

// ServiceType says what a Service's name leads to. Snapshots hold these numbers.
type ServiceType uint8

// The types. NodePort and LoadBalancer Services count as ClusterIP.
const (
	ClusterIP ServiceType = iota
	Headless
	ExternalName
)

// Port is a port. In an EndpointSlice a Number of zero stands for all ports.
type Port struct {
	Name, Protocol string
	Number         uint16
}

// Host is an address, or else the name of some other host.
type Host struct {
	Address netip.Addr
	Alias   string
}

// Endpoint is one address in an EndpointSlice.
type Endpoint struct {
	Host
	// Hostname is "" for an endpoint that is named after its address.
	Hostname string
	// Pod is only for the way in: where the Scope says so, it becomes the Hostname.
	Pod  string
	Zone string
}

// Scope is the part of a cluster that a Store holds. The less it asks for, the less memory the Store takes.
type Scope struct {
	// Labels selects objects other than Namespaces, and NamespaceLabels selects those. Sources apply both.
	Labels, NamespaceLabels string
	// Endpoints, Pods and Imports say whether to hold these at all.
	Endpoints, Pods, Imports bool
	// PodNames names an endpoint without a hostname after its Pod.
	PodNames bool
	// Zones keeps the topology zones of endpoints, and PodLabels the labels of Pods.
	Zones, PodLabels bool
}

// Kinds returns the kinds that a source has to deliver.
func (s Scope) Kinds() []Kind {
	wanted := []Kind{Namespaces, Services}
	if s.Endpoints || s.Imports {
		wanted = append(wanted, EndpointSlices)
	}
	if s.Pods {
		wanted = append(wanted, Pods)
	}
	if s.Imports {
		wanted = append(wanted, ServiceImports)
	}
	return wanted
}

// Selector returns the label selector for a kind.
func (s Scope) Selector(kind Kind) string {
	switch {
	case kind == Namespaces:
		return s.NamespaceLabels
	case kind != EndpointSlices || s.Endpoints:
		return s.Labels
	case s.Labels == "":
		return ImportLabel
	}
	return s.Labels + "," + ImportLabel
}

// String tells scopes apart. Snapshots hold it.
func (s Scope) String() string {
	return fmt.Sprintf("labels=%q namespace_labels=%q endpoints=%t pods=%t imports=%t pod_names=%t zones=%t pod_labels=%t",
		s.Labels, s.NamespaceLabels, s.Endpoints, s.Pods, s.Imports, s.PodNames, s.Zones, s.PodLabels)
}
