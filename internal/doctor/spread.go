package doctor

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

func (e *exam) spread() string {
	if e.cannot("Nodes", e.Nodes.Err) {
		return ""
	}
	replicas, nodes := 0, map[string]bool{}
	for _, p := range e.pools() {
		byNode := map[string][]*survey.Pod{}
		for _, pod := range p.ready {
			byNode[pod.Spec.NodeName], nodes[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod), true
		}
		// With more than are wanted a rollout is under way, and the pods that will stay are not known yet.
		if replicas += len(p.ready); len(p.workloads) > 0 && len(p.ready) > 0 && len(p.ready) <= p.wanted {
			e.spreadOf(p, byNode)
		}
	}
	return fmt.Sprintf("%s on %s", words.Count(replicas, "replica"), words.Count(len(nodes), "node"))
}

func (e *exam) spreadOf(p pool, byNode map[string][]*survey.Pod) {
	w := placementOf(p.workloads[0])
	free := len(those(e.Nodes.Value, func(n *survey.Node) bool { return byNode[n.Name] == nil && w.fits(n) }))
	if p.wanted == 1 && free > 0 && w.Kind == survey.Deployment {
		e.find(Finding{
			Severity: Warning, Objects: []string{object(w.Kind, w)},
			Problem: fmt.Sprintf("%s has one replica, so DNS stops when that pod or its node does", object(w.Kind, w)),
			Fix:     e.scale(w.Workload, "run two, and tell any autoscaler to keep two"),
		})
	}
	var crowded, surplus []*survey.Pod
	var evidence []string
	for _, node := range slices.Sorted(maps.Keys(byNode)) {
		if pods := byNode[node]; len(pods) > 1 {
			crowded, surplus = append(crowded, pods...), append(surplus, pods[len(pods)-1])
			evidence = append(evidence, node+": "+words.List(mapped(pods, (*survey.Pod).GetName)))
		}
	}
	if len(crowded) == 0 || free == 0 {
		return
	}
	f := Finding{
		Severity: Warning, Objects: podObjects(crowded), Evidence: evidence,
		Problem: fmt.Sprintf("replicas share a node, while %s could take one: %d are on %s", words.Count(free, "other"), len(p.ready), words.Count(len(byNode), "node")),
		Fix:     Fix{"the scheduler moves no running pod, so delete one, and its successor goes to a free node", mapped(surplus[:min(len(surplus), free, words.Few)], e.replace)},
	}
	if !w.spreads() {
		apart := []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
			LabelSelector: w.Selector, MatchLabelKeys: []string{appsv1.DefaultDeploymentUniqueLabelKey},
		}}
		f.Fix = e.fixAt(w, edit{
			"have the scheduler keep them apart", patchPods(w.Workload, `{"topologySpreadConstraints":`+asJSON(apart)+`}`),
			`{"antiAffinity":"Preferred"}`, "topologySpreadConstraints",
		})
	}
	e.find(f)
}
