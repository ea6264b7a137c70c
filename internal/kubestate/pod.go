// Package kubestate reads objects as Kubernetes' own controllers do, so that the operator, install and doctor agree on
// what a pod, a node or a budget says. It is pure.
package kubestate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Holds gives a pod's condition if that is true, or nil.
func Holds(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	return condition(pod, kind, corev1.ConditionTrue)
}

// Unscheduled gives the scheduler's verdict on a pod to which it has given no node, or nil.
func Unscheduled(pod *corev1.Pod) *corev1.PodCondition {
	return condition(pod, corev1.PodScheduled, corev1.ConditionFalse)
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) *corev1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// Ready says whether a pod is ready and not being deleted.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && Holds(pod, corev1.PodReady) != nil
}

// Ended is true of a pod that will not run again. An evicted one lingers so until it is collected.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// OfDeployment goes by the pod's owner. Selectors cannot tell, since kubeadm's matches the replicas beside it too.
func OfDeployment(pod *corev1.Pod, name string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "ReplicaSet" && owner.Name == name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
}

// TroubleKind is the stage at which a pod is stuck.
type TroubleKind int

// The kinds of trouble.
const (
	NoNode TroubleKind = iota
	NoImage
	NoStart
	Crashed
	// Restarting has crashed before and runs again, so it may yet become ready.
	Restarting
)

// Trouble is what keeps a pod from being ready.
type Trouble struct {
	Kind TroubleKind
	// What follows the pod's name in a sentence. It stays the same from one of the kubelet's tries to the next.
	What string
	// Reason is the kubelet's. Detail is its message, the scheduler's, or the container's last words.
	Reason, Detail string
}

func (t *Trouble) String() string { return strings.TrimSuffix(t.What+": "+t.Detail, ": ") }

// TroubleOf reads the status of a pod and of all its containers. It gives nil if that tells of nothing wrong.
func TroubleOf(pod *corev1.Pod) (trouble *Trouble) {
	if verdict := Unscheduled(pod); verdict != nil {
		return &Trouble{NoNode, "cannot be scheduled", verdict.Reason, verdict.Message}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		found := troubleIn(status)
		if found != nil && found.Kind != Restarting {
			return found
		}
		trouble = cmp.Or(trouble, found)
	}
	return trouble
}

func troubleIn(c corev1.ContainerStatus) *Trouble {
	waiting, kind := cmp.Or(c.State.Waiting, new(corev1.ContainerStateWaiting)), Restarting
	backsOff := waiting.Reason == "CrashLoopBackOff"
	if backsOff || c.State.Terminated != nil {
		kind = Crashed
	}
	ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	failed := !c.Ready && ended != nil && ended.ExitCode != 0
	switch {
	case strings.Contains(waiting.Reason, "Image"):
		// While it backs off, the kubelet puts words before the cause.
		before, cause, found := strings.Cut(waiting.Message, "ErrImagePull: ")
		if !found {
			cause = before
		}
		return &Trouble{NoImage, "cannot pull the image " + c.Image, waiting.Reason, cause}
	case !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) && (!backsOff || !failed):
		return &Trouble{NoStart, fmt.Sprintf("cannot start (%s)", waiting.Reason), waiting.Reason, waiting.Message}
	case failed:
		return &Trouble{kind, fmt.Sprintf("exits with status %d (%s)", ended.ExitCode, ended.Reason), ended.Reason, strings.TrimSpace(ended.Message)}
	}
	return nil
}
