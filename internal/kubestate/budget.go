package kubestate

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Covers says whether a budget selects the pods of its namespace that have these labels.
func Covers(budget *policyv1.PodDisruptionBudget, pod labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return err == nil && selector.Matches(pod)
}

// Evictable is how many of so many healthy pods a budget lets go at once. One that sets neither limit lets none.
func Evictable(budget *policyv1.PodDisruptionBudget, pods int) int {
	if least, err := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MinAvailable, pods, true); err == nil {
		return max(pods-least, 0)
	}
	most, _ := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, pods, true)
	return most
}
