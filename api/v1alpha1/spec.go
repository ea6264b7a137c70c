package v1alpha1

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Engine is the server that the replicas run.
//
// +kubebuilder:validation:Enum=keeldns;coredns
type Engine string

// The engines.
const (
	EngineKeeldns Engine = "keeldns"
	EngineCoreDNS Engine = "coredns"
)

// Strictness says whether the scheduler must follow a rule, or only tries to.
//
// +kubebuilder:validation:Enum=Required;Preferred
type Strictness string

// The degrees of strictness.
const (
	Required  Strictness = "Required"
	Preferred Strictness = "Preferred"
)

// Spec is the DNS that is wanted.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.replicas) && has(self.autoscale))",message="give replicas or autoscale, not both"
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancerIP) || (has(self.serviceType) && self.serviceType == 'LoadBalancer')",message="loadBalancerIP needs serviceType LoadBalancer"
type Spec struct {
	// Engine is the server to run: keeldns, or stock CoreDNS. The default is coredns if version is set, and else keeldns.
	Engine Engine `json:"engine,omitempty"`
	// Channel names the list of releases whose newest is run. The default is stable. It is ignored when version is set.
	Channel string `json:"channel,omitempty"`
	// Version is a release of the engine, such as 1.8.4.
	Version string `json:"version,omitempty"`
	// Image is the server's image, in place of the release's. For keeldns the default is the operator's own.
	Image string `json:"image,omitempty"`

	// Corefile is the server's configuration, in which {{ .DNSDomain }} and {{ .DNSIP }} are filled in. If it is empty,
	// the ConfigMap coredns is the place to edit, and starts with a default.
	Corefile string `json:"corefile,omitempty"`
	// DNSDomain is the cluster's domain. The default is the one in the Corefile, or cluster.local.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?)?$`
	DNSDomain string `json:"dnsDomain,omitempty"`
	// DNSIP is the address of the Service kube-dns. The default is the one that it has, or else the tenth of the Service range.
	// +kubebuilder:validation:Pattern=`^[0-9A-Fa-f.:]*$`
	DNSIP string `json:"dnsIP,omitempty"`
	// Upstreams replace the servers of the Corefile's "forward ." line. Each is IP or IP:PORT.
	// +kubebuilder:validation:MaxItems=15
	// +kubebuilder:validation:items:Pattern=`^[\[\]0-9A-Fa-f.:]+$`
	Upstreams []string `json:"upstreams,omitempty"`
	// StubDomains add a server block for each domain, which forwards it to the given servers. Each is IP or IP:PORT.
	StubDomains map[string][]string `json:"stubDomains,omitempty"`
	// ReverseCIDRs replace in-addr.arpa and ip6.arpa as the ranges in which the cluster answers reverse look-ups.
	// +kubebuilder:validation:items:Pattern=`^[0-9A-Fa-f.:]+/[0-9]+$`
	ReverseCIDRs []string `json:"reverseCIDRs,omitempty"`
	// KernelCache has keeldns answer repeated queries from eBPF. It needs Linux 6.6, and adds the capabilities BPF and NET_ADMIN.
	KernelCache bool `json:"kernelCache,omitempty"`
	// TrialNames must have an address on a new replica, if they have one on those that serve, before it gets any client.
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?$`
	TrialNames []string `json:"trialNames,omitempty"`

	// Replicas is the number of servers. Without it and autoscale, the number stays what it is, and is at least 2.
	// +kubebuilder:validation:Minimum=1
	Replicas *int32 `json:"replicas,omitempty"`
	// Autoscale has the number of servers follow the size of the cluster.
	Autoscale *Autoscale `json:"autoscale,omitempty"`
	// AntiAffinity keeps replicas on different nodes. The default is Preferred.
	AntiAffinity Strictness `json:"antiAffinity,omitempty"`
	// ZoneSpread spreads replicas evenly over zones. The default is Preferred. Required leaves out nodes that have no zone.
	ZoneSpread Strictness `json:"zoneSpread,omitempty"`
	// DisruptionBudget limits evictions. The default lets one replica go at a time. A budget that is already there stands.
	DisruptionBudget *DisruptionBudget `json:"disruptionBudget,omitempty"`
	// Resources are the server's requests and limits. By default they are sized from the numbers of Nodes and Services.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// NodeSelector adds to the choice of Linux nodes.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Tolerations replace the default ones, which are for CriticalAddonsOnly and the control plane.
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// UpdateStrategy is the Deployment's. The default adds one replica at a time.
	UpdateStrategy *appsv1.DeploymentStrategy `json:"updateStrategy,omitempty"`
	// PriorityClassName is system-cluster-critical by default.
	PriorityClassName string `json:"priorityClassName,omitempty"`

	// ServiceType is the type of the Service kube-dns. The default is the one that it has, or else ClusterIP.
	// +kubebuilder:validation:Enum=ClusterIP;NodePort;LoadBalancer
	ServiceType corev1.ServiceType `json:"serviceType,omitempty"`
	// LoadBalancerIP is the address to ask of the load balancer.
	// +kubebuilder:validation:Pattern=`^[0-9A-Fa-f.:]*$`
	LoadBalancerIP string `json:"loadBalancerIP,omitempty"`

	// NodeLocal, if it is there at all, runs a resolver on each node.
	NodeLocal *NodeLocal `json:"nodeLocal,omitempty"`

	// Patches are partial objects, merged in order into those that have the same apiVersion, kind, name and namespace.
	// One that matches nothing is reported in status.errors.
	// +kubebuilder:validation:items:XPreserveUnknownFields
	Patches []runtime.RawExtension `json:"patches,omitempty"`

	// HandBack has the operator restore the DNS that it took over, and remove its own. The condition HandedBack tells when.
	HandBack bool `json:"handBack,omitempty"`
}

// ChosenEngine is Engine, or its default.
func (s *Spec) ChosenEngine() Engine {
	switch {
	case s.Engine != "":
		return s.Engine
	case s.Version != "":
		return EngineCoreDNS
	}
	return EngineKeeldns
}

// DisruptionBudget limits evictions, as a PodDisruptionBudget does.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.minAvailable) && has(self.maxUnavailable))",message="give minAvailable or maxUnavailable, not both"
type DisruptionBudget struct {
	// MinAvailable is the number, or percentage, of replicas that must stay.
	MinAvailable *intstr.IntOrString `json:"minAvailable,omitempty"`
	// MaxUnavailable is the number, or percentage, of replicas that may be gone.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// Autoscale has the rules of the cluster-proportional-autoscaler. It counts the nodes that are ready and not cordoned.
//
// +kubebuilder:validation:XValidation:rule="has(self.linear) != has(self.ladder)",message="give either linear or ladder"
type Autoscale struct {
	// Linear gives a replica for so many cores or nodes, whichever makes more.
	Linear *Linear `json:"linear,omitempty"`
	// Ladder looks the number of replicas up in tables.
	Ladder *Ladder `json:"ladder,omitempty"`
	// IncludeUnschedulableNodes counts every node.
	IncludeUnschedulableNodes bool `json:"includeUnschedulableNodes,omitempty"`
}

// Linear gives a replica for so many cores or nodes, whichever makes more.
//
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || self.max == 0 || self.min <= self.max",message="min is above max"
type Linear struct {
	// CoresPerReplica is in allocatable cores. Zero leaves cores out.
	// +kubebuilder:validation:Minimum=0
	CoresPerReplica float64 `json:"coresPerReplica,omitempty"`
	// NodesPerReplica is in nodes. Zero leaves nodes out.
	// +kubebuilder:validation:Minimum=0
	NodesPerReplica float64 `json:"nodesPerReplica,omitempty"`
	// Min is the fewest replicas. The default is 1.
	// +kubebuilder:validation:Minimum=0
	Min int32 `json:"min,omitempty"`
	// Max is the most replicas. Zero is no limit.
	// +kubebuilder:validation:Minimum=0
	Max int32 `json:"max,omitempty"`
	// PreventSinglePointFailure gives at least two replicas to a cluster of several nodes, even above max.
	PreventSinglePointFailure bool `json:"preventSinglePointFailure,omitempty"`
}

// Ladder looks the number of replicas up in tables. The larger result wins, and the operator never goes below 1.
type Ladder struct {
	// CoresToReplicas has pairs of [cores, replicas]. The highest step that the cluster reaches counts, or else the lowest.
	CoresToReplicas []Step `json:"coresToReplicas,omitempty"`
	// NodesToReplicas has pairs of [nodes, replicas].
	NodesToReplicas []Step `json:"nodesToReplicas,omitempty"`
}

// Step is a pair: a threshold, and the replicas from there on.
//
// +kubebuilder:validation:MinItems=2
// +kubebuilder:validation:MaxItems=2
// +kubebuilder:validation:items:Minimum=0
type Step []int32

// NodeLocal is the resolver on each node. It is keeldns, whatever the engine.
type NodeLocal struct {
	// Address is where pods reach it. The default is 169.254.20.10.
	// +kubebuilder:validation:Pattern=`^[0-9A-Fa-f.:]*$`
	Address string `json:"address,omitempty"`
	// ServeDNSIP has it answer at dnsIP too, so that the kubelets need no change. The default is true. Set it to false
	// where kube-proxy is in IPVS mode.
	ServeDNSIP *bool `json:"serveDNSIP,omitempty"`
	// Watch has it run the cluster's own Corefile, with its own watch on the API server, and not ask the central replicas.
	Watch bool `json:"watch,omitempty"`
	// Image is keeldns's image. The default is that of the replicas if they run keeldns, and else the operator's own.
	Image string `json:"image,omitempty"`
	// NodeSelector adds to the choice of Linux nodes.
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// UpdateStrategy is the DaemonSet's. By default the new agent starts beside the old one.
	UpdateStrategy *appsv1.DaemonSetUpdateStrategy `json:"updateStrategy,omitempty"`
	// PriorityClassName is system-node-critical by default.
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// KernelCache names the pods' interfaces, such as veth*, on which eBPF answers repeated queries.
	KernelCache []string `json:"kernelCache,omitempty"`
}
