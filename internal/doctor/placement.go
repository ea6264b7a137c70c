package doctor

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/keeldns/keeldns/internal/survey"
)

// placement is the scheduler's hard rules for a workload's pods, but for room on the node.
type placement struct {
	*survey.Workload
	affinity nodeaffinity.RequiredNodeAffinity
}

func placementOf(w *survey.Workload) placement {
	return placement{w, nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: w.Template.Spec})}
}

func (p placement) selects(n *survey.Node) bool {
	matches, _ := p.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}) // A wrong rule matches nothing.
	return matches
}

// repelledBy gives a taint that keeps the pods off a node.
func (p placement) repelledBy(n *survey.Node) (corev1.Taint, bool) {
	return scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, n.Taints, p.Template.Spec.Tolerations, func(t *corev1.Taint) bool {
		// A DaemonSet's pods get tolerations for the states of a node.
		excused := p.Kind == survey.DaemonSet && strings.HasPrefix(t.Key, "node.kubernetes.io/")
		return t.Effect != corev1.TaintEffectPreferNoSchedule && !excused
	}, true)
}

func (p placement) fits(n *survey.Node) bool {
	_, repelled := p.repelledBy(n)
	return p.selects(n) && !repelled && (!n.Cordoned || p.Kind == survey.DaemonSet)
}

// spreads says whether the pods ask to be kept apart.
func (p placement) spreads() bool {
	spec := p.Template.Spec
	if slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey == corev1.LabelHostname }) {
		return true
	}
	if spec.Affinity == nil || spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	terms := slices.Clone(spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, preferred := range spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(t corev1.PodAffinityTerm) bool { return t.TopologyKey == corev1.LabelHostname })
}
