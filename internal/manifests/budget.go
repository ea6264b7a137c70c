package manifests

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func (s *settings) budget() *policyv1.PodDisruptionBudget {
	budget := &policyv1.PodDisruptionBudget{TypeMeta: kind("policy/v1", "PodDisruptionBudget"), ObjectMeta: named(Name), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector:                   selecting(labels.Set{AppLabel: App}),
		MaxUnavailable:             new(intstr.FromInt32(1)),
		UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
	}}
	if own := s.DisruptionBudget; own != nil && (own.MinAvailable != nil || own.MaxUnavailable != nil) {
		budget.Spec.MinAvailable, budget.Spec.MaxUnavailable = own.MinAvailable, own.MaxUnavailable
	}
	return budget
}
