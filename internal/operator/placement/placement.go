// Package placement finds replicas that the scheduler would place better if it were asked again. It is pure.
package placement

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/keeldns/keeldns/internal/kubestate"
)

// Layout is where the replicas are.
type Layout struct {
	// Pods are all the replicas, also those on their way out.
	Pods []*corev1.Pod
	// Nodes are those that take new pods.
	Nodes iter.Seq[*corev1.Node]
}

// Unschedulable gives the scheduler's verdict on a pod for which it found no node, or nil.
func Unschedulable(pod *corev1.Pod) *corev1.PodCondition {
	if verdict := kubestate.Unscheduled(pod); verdict != nil && verdict.Reason == corev1.PodReasonUnschedulable && pod.Spec.NodeName == "" {
		return verdict
	}
	return nil
}

// Forgotten gives the pods that were kept out by the anti-affinity of a replica that has since gone. The scheduler would
// look at them again only after five minutes.
func (l Layout) Forgotten() (pods []*corev1.Pod) {
	for _, pod := range l.Pods {
		if verdict := Unschedulable(pod); verdict != nil && pod.DeletionTimestamp == nil && strings.Contains(verdict.Message, "anti-affinity") &&
			l.hasNodeFor(pod, func(other *corev1.Pod) bool {
				return other.DeletionTimestamp != nil || repels(pod, other) || repels(other, pod)
			}) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Crowded gives the youngest pod that shares its node with another while a node that would take it has none, or nil.
func (l Layout) Crowded() *corev1.Pod {
	byAge := slices.SortedStableFunc(slices.Values(l.Pods), func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	sharing := map[string]int{}
	for _, pod := range l.Pods {
		sharing[pod.Spec.NodeName]++
	}
	for _, pod := range byAge {
		if pod.Spec.NodeName != "" && sharing[pod.Spec.NodeName] > 1 {
			if l.hasNodeFor(pod, func(*corev1.Pod) bool { return true }) {
				return pod
			}
			break // The others have the same needs.
		}
	}
	return nil
}

func (l Layout) hasNodeFor(pod *corev1.Pod, excludes func(other *corev1.Pod) bool) bool {
	taken := map[string]bool{}
	for _, other := range l.Pods {
		taken[other.Spec.NodeName] = taken[other.Spec.NodeName] || excludes(other)
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	for node := range l.Nodes {
		if taken[node.Name] {
			continue
		}
		// A PreferNoSchedule taint counts too: the scheduler would rather keep the pod where it is.
		_, tainted := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, nil, true)
		if matches, _ := affinity.Match(node); matches && !tainted {
			return true
		}
	}
	return false
}

// repels reports whether a pod's required anti-affinity is against another.
func repels(pod, other *corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && selector.Matches(labels.Set(other.Labels))
	})
}
