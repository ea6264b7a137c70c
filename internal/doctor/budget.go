package doctor

import (
	"cmp"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

const budgetKind = "PodDisruptionBudget"

type budget = *policyv1.PodDisruptionBudget

func (e *exam) budget() string {
	if e.cannot(budgetKind+"s", e.Budgets.Err) {
		return ""
	}
	var names []string
	for _, p := range e.pools() {
		var all, overlapping []budget
		var bare []*survey.Pod
		for _, pod := range p.pods {
			own := e.budgetsOf(pod)
			if all = union(all, own); len(own) > 1 {
				overlapping = union(overlapping, own)
			} else if len(own) == 0 && (pod.Workload == nil || pod.Workload.Kind == survey.Deployment) { // A drain leaves a DaemonSet's.
				bare = append(bare, pod)
			}
		}
		if len(overlapping) > 0 {
			e.findOverlap(overlapping)
		}
		if len(bare) > 0 && p.wanted > 1 {
			e.findNoBudget(p, bare)
		}
		for _, b := range all {
			e.judgeAllowance(b, p.wanted)
			names = append(names, b.Name)
		}
	}
	if len(names) == 0 {
		return "none is needed"
	}
	return words.List(names) + " limits evictions"
}

func (e *exam) budgetsOf(pod *survey.Pod) (budgets []budget) {
	for i, b := range e.Budgets.Value {
		if b.Namespace == pod.Namespace && kubestate.Covers(&b, pod.Labels) {
			budgets = append(budgets, &e.Budgets.Value[i])
		}
	}
	return budgets
}

func union[T comparable](items, more []T) []T {
	return append(items, those(more, func(item T) bool { return !slices.Contains(items, item) })...)
}

func (e *exam) findOverlap(budgets []budget) {
	// One that has an owner would come back. One that selects other pods too may be needed for those.
	owned := func(b budget) int {
		if v1alpha1.ResourceOf(b) != "" || survey.HelmRelease(b) != "" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(budgets, func(a, b budget) int {
		return cmp.Or(owned(b)-owned(a), int(b.Status.ExpectedPods-a.Status.ExpectedPods), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	e.find(Finding{
		Severity: Error, Objects: mapped(budgets, func(b budget) string { return object(budgetKind, b) }),
		Problem: fmt.Sprintf("the budgets %s select the same replicas, so every eviction fails and a drain never ends", words.List(mapped(budgets, budget.GetName))),
		Fix: Fix{
			fmt.Sprintf("keep %s, and delete the rest, or narrow their selectors if other pods need them", budgets[0].Name),
			mapped(budgets[1:], func(b budget) string { return e.kubectl(b.Namespace, "delete", reference("pdb", b)) }),
		},
	})
}

func (e *exam) findNoBudget(p pool, bare []*survey.Pod) {
	name, selector := p.service.Name, selectorOf(p.service)
	if w := bare[0].Workload; len(bare) < len(p.pods) && w != nil { // The Service's would overlap the budget of the others.
		name, selector = w.Name, metav1.FormatLabelSelector(w.Selector)
	}
	for slices.ContainsFunc(e.Budgets.Value, func(b policyv1.PodDisruptionBudget) bool { return b.Namespace == p.service.Namespace && b.Name == name }) {
		name += "-dns"
	}
	e.find(Finding{
		Severity: Warning, Objects: podObjects(bare),
		Problem: fmt.Sprintf("no PodDisruptionBudget selects %s of %s, so drains can evict them all at once", words.Count(len(bare), "replica"), object("Service", p.service)),
		Fix:     Fix{"add one", []string{e.kubectl(p.service.Namespace, "create", "pdb", name, "--selector="+selector, "--max-unavailable=1")}},
	})
}

func (e *exam) judgeAllowance(b budget, replicas int) {
	total := max(int(b.Status.ExpectedPods), replicas)
	allowed := kubestate.Evictable(b, total)
	f := Finding{Severity: errorIf(allowed == 0), Objects: []string{object(budgetKind, b)}}
	switch {
	case allowed == 0:
		f.Problem = fmt.Sprintf("the budget %s lets none of %s go, so a drain never ends", b.Name, words.Count(total, "pod"))
	case allowed >= replicas && replicas > 1:
		f.Problem = fmt.Sprintf("the budget %s lets all %d replicas go at once", b.Name, replicas)
	default:
		return
	}
	const oneAtATime = `{"minAvailable":null,"maxUnavailable":1}`
	f.Fix = e.fixAt(b, edit{
		"let one go at a time", []string{"patch", reference("pdb", b), "--type=merge", "-p", `{"spec":` + oneAtATime + `}`},
		`{"disruptionBudget":` + oneAtATime + `}`, "podDisruptionBudget",
	})
	e.find(f)
}
