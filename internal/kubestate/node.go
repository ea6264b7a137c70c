package kubestate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// NodeReady says whether a node with these conditions runs its pods. A cordoned one still does.
func NodeReady(conditions []corev1.NodeCondition) bool {
	return slices.ContainsFunc(conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
