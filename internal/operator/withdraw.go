package operator

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/internal/manifests"
)

// withdrawn takes the place of kube-dns in the label of a replica that is on its way out.
const withdrawn = manifests.App + "-leaving"

// withdraw takes replicas that have been deleted out of the Services at once, while they still answer.
//
// kube-proxy keeps UDP flows on a terminating pod until its readiness probe has failed. With kubeadm's probe that is 25
// seconds after CoreDNS has exited, and a fresh socket that gets the port of an earlier one joins such a flow.
func (p *pass) withdraw() {
	if !slices.ContainsFunc(p.replicas, (*replica).ready) {
		return // kube-proxy falls back on terminating pods when there are no others.
	}
	for _, r := range p.replicas {
		if r.leaving() && r.Labels[manifests.AppLabel] == manifests.App {
			relabelled := r.DeepCopy()
			relabelled.Labels[manifests.AppLabel] = withdrawn
			p.may(client.IgnoreNotFound(p.client.Patch(p.ctx, relabelled, client.MergeFrom(r.Pod))))
		}
	}
}
