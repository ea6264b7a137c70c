package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The types of conditions.
const (
	// ConditionReady is true when all that the resource asks for is rolled out and answers. Until then its reason names
	// the step, and its message tells how far that has come.
	ConditionReady = "Ready"
	// ConditionStalled is true when waiting will not help. Its message is the cause.
	ConditionStalled = "Stalled"
	// ConditionAvailable is true when replicas answer.
	ConditionAvailable = "Available"
	// ConditionHandedBack is there only with spec.handBack. It is true once the operator may be removed.
	ConditionHandedBack = "HandedBack"
)

// Reasons for a step that is under way, or for the end of it.
const (
	ReasonReady       = "Ready"
	ReasonTrying      = "Trying"
	ReasonTakingOver  = "TakingOver"
	ReasonRollingOut  = "RollingOut"
	ReasonNodeAgents  = "NodeAgents"
	ReasonHandingBack = "HandingBack"
	// ReasonRestored says that the earlier DNS serves again.
	ReasonRestored = "Restored"
	// ReasonNothingToRestore says that there was no earlier DNS, so the replicas were left serving.
	ReasonNothingToRestore = "NothingToRestore"
)

// Reasons for being stalled.
const (
	ReasonInvalidSpec     = "InvalidSpec"
	ReasonInvalidCorefile = "InvalidCorefile"
	ReasonRefused         = "RevisionRefused"
	ReasonUnschedulable   = "Unschedulable"
	ReasonNotAnswering    = "NotAnswering"
	ReasonMissingRight    = "MissingRight"
	ReasonRejected        = "RejectedByAPIServer"
	ReasonForeignDNS      = "ForeignDNS"
	ReasonNotInCharge     = "NotInCharge"
)

// Status is what the operator last saw.
type Status struct {
	// Healthy says that replicas answer for the cluster's names. It stays true while a bad change is held back.
	// +optional
	Healthy bool `json:"healthy"`
	// Errors are all that is wrong, in words, whether or not it holds anything up.
	Errors []string `json:"errors,omitempty"`
	// ObservedGeneration is the generation of the resource that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Stalled, Available and HandedBack.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Engine is the server of the revision in service.
	Engine Engine `json:"engine,omitempty"`
	// Image is the image of the revision in service.
	Image string `json:"image,omitempty"`
	// Deployment names the one in kube-system that has the replicas: coredns, or keeldns where that runs beside it.
	Deployment string `json:"deployment,omitempty"`
	// DNSIP is the address of the Service kube-dns.
	DNSIP string `json:"dnsIP,omitempty"`
	// DNSDomain is the domain in which replicas are asked for the API server's name.
	DNSDomain string `json:"dnsDomain,omitempty"`
	// Replicas is the number that is wanted.
	Replicas int32 `json:"replicas,omitempty"`
	// Answering is the number of replicas, of any Deployment, that gave the right answer when they were last asked.
	// +optional
	Answering int32 `json:"answering"`
	// SizedFor is the number of Services and pods for which the default resources have room.
	SizedFor int32 `json:"sizedFor,omitempty"`

	// Revision is the last Corefile and pod template that was rolled out in full. The ConfigMap coredns-REVISION holds it.
	Revision string `json:"revision,omitempty"`
	// Rollout is the revision that has passed its trial and is on its way.
	Rollout *Rollout `json:"rollout,omitempty"`
	// Refused are the latest revisions that failed. One that is still wanted is tried again after five minutes.
	Refused []Refusal `json:"refused,omitempty"`
}

// Rollout is a revision on its way.
type Rollout struct {
	// Revision names it.
	Revision string `json:"revision"`
	// Since is when it last took a step.
	Since metav1.Time `json:"since"`
}

// Refusal is a revision that failed.
type Refusal struct {
	// Revision names it.
	Revision string `json:"revision"`
	// Time is when it failed.
	Time metav1.Time `json:"time"`
	// Cause is what went wrong.
	Cause string `json:"cause"`
}
