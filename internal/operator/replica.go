package operator

import (
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/words"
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

func (r *replica) of(deployment string) bool { return kubestate.OfDeployment(r.Pod, deployment) }

func (r *replica) ready() bool { return !r.leaving() && kubestate.Ready(r.Pod) }

// since gives the time from which a condition has held, or zero if it does not.
func (r *replica) since(kind corev1.PodConditionType) time.Time {
	if c := kubestate.Holds(r.Pod, kind); c != nil {
		return c.LastTransitionTime.Time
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
	switch trouble := kubestate.TroubleOf(r.Pod); {
	case trouble == nil || trouble.Kind == kubestate.Restarting:
	case trouble.Kind == kubestate.Crashed:
		trouble.Detail = words.LastLines(trouble.Detail, 3)
		return trouble.String()
	case time.Since(scheduled) < pullLimit:
	case trouble.Kind == kubestate.NoImage: // The detail alternates from one try to the next.
		return trouble.What
	default:
		return trouble.String()
	}
	if kubestate.Ended(r.Pod) {
		return strings.TrimSpace("has ended. " + r.Status.Message)
	}
	if !scheduled.IsZero() && time.Since(scheduled) > startLimit {
		return "is not ready; see its log, and whether the ClusterRole " + manifests.RoleName + " lets it list endpointslices"
	}
	return ""
}
