package operator

import (
	"fmt"
	"reflect"

	policyv1 "k8s.io/api/policy/v1"

	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

// keepBudget gives way to a budget that is already there, since a pod with two cannot be evicted at all.
func (p *pass) keepBudget() {
	var budgets policyv1.PodDisruptionBudgetList
	if !p.may(p.client.List(p.ctx, &budgets, inSystem)) {
		return
	}
	var own, theirs *policyv1.PodDisruptionBudget
	pods := p.serving.Template().Labels
	for _, budget := range budgets.Items {
		switch {
		case budget.Name == manifests.Name && keep.Ours(&budget):
			own = &budget
		case kubestate.Covers(&budget, pods):
			theirs = &budget
		case budget.Name == manifests.Name:
			p.warn(fmt.Sprintf("the PodDisruptionBudget %s does not select the replicas, and has the name that theirs needs", budget.Name))
			return
		}
	}
	wanted := p.dns.Budget
	if theirs == nil {
		p.apply(wanted, own)
		return
	}
	if own != nil {
		p.may(p.keeper.Delete(p.ctx, own))
	}
	same := reflect.DeepEqual(theirs.Spec.MinAvailable, wanted.Spec.MinAvailable) && reflect.DeepEqual(theirs.Spec.MaxUnavailable, wanted.Spec.MaxUnavailable)
	if p.spec.DisruptionBudget != nil && !same {
		p.warn(fmt.Sprintf("spec.disruptionBudget has no effect, since the PodDisruptionBudget %s already selects the replicas; delete that one", theirs.Name))
	}
	if kubestate.Evictable(theirs, int(p.status.Replicas)) == 0 {
		p.warn(fmt.Sprintf("the PodDisruptionBudget %s lets none of the %d replicas be evicted, so it blocks every drain", theirs.Name, p.status.Replicas))
	}
}
