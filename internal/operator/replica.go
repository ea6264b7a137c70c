package operator

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/manifests"
)

const (
	// startLimit is how long a pod that has a node may take to be ready, its image included.
	startLimit = 2 * time.Minute
	// pullLimit gives the kubelet a second try at an image.
	pullLimit = 20 * time.Second
)

// replica is a DNS pod, and how it answered.
type replica struct {
	*corev1.Pod
	answers bool
	// fault is what a ready pod got wrong.
	fault error
}

func (r *replica) leaving() bool {
	return r.DeletionTimestamp != nil || r.Labels[manifests.AppLabel] == withdrawn
}

func (r *replica) revision() string { return r.Labels[manifests.RevisionLabel] }

// of reports whether the pod belongs to a Deployment. Selectors cannot tell, since kubeadm's matches all replicas.
func (r *replica) of(deployment string) bool {
	owner := metav1.GetControllerOf(r)
	return owner != nil && owner.Name == deployment+"-"+r.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
}

func (r *replica) ready() bool { return !r.leaving() && !r.since(corev1.PodReady).IsZero() }

// since gives the time from which a condition has held, or zero if it does not.
func (r *replica) since(kind corev1.PodConditionType) time.Time {
	for _, c := range r.Status.Conditions {
		if c.Type == kind && c.Status == corev1.ConditionTrue {
			return c.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

func (r *replica) address() netip.AddrPort {
	ip, _ := netip.ParseAddr(r.Status.PodIP)
	for _, container := range r.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == "dns" {
				return netip.AddrPortFrom(ip, uint16(port.ContainerPort))
			}
		}
	}
	return netip.AddrPortFrom(ip, 53)
}

// breakdown says why a pod that has a node will not become ready. It is empty while there is hope.
func (r *replica) breakdown() string {
	scheduled := r.since(corev1.PodScheduled)
	if r.ready() || r.leaving() || r.Spec.NodeName == "" {
		return ""
	}
	for _, c := range slices.Concat(r.Status.InitContainerStatuses, r.Status.ContainerStatuses) {
		ended, waiting := c.State.Terminated, c.State.Waiting
		if ended == nil && waiting != nil && waiting.Reason == "CrashLoopBackOff" {
			ended = c.LastTerminationState.Terminated
		}
		switch {
		case ended != nil && ended.ExitCode != 0:
			return fmt.Sprintf("exits with status %d (%s): %s", ended.ExitCode, ended.Reason, lastLines(ended.Message))
		case waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing" || time.Since(scheduled) < pullLimit:
		case strings.Contains(waiting.Reason, "Image"): // The reason and the message alternate from one try to the next.
			return "cannot pull the image " + c.Image
		default:
			return fmt.Sprintf("cannot start (%s): %s", waiting.Reason, waiting.Message)
		}
	}
	if r.Status.Phase == corev1.PodFailed || r.Status.Phase == corev1.PodSucceeded {
		return strings.TrimSpace("has ended. " + r.Status.Message)
	}
	if !scheduled.IsZero() && time.Since(scheduled) > startLimit {
		return "is not ready; see its log, and whether the ClusterRole " + manifests.RoleName + " lets it list endpointslices"
	}
	return ""
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-3, 0):], "\n")
}
