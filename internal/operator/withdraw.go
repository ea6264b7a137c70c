package operator

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/internal/manifests"
)

// withdrawn takes the place of kube-dns in the label of a replica that is on its way out.
const withdrawn = manifests.App + "-leaving"

// withdraw takes a replica that has been deleted out of the Services at once, while it still answers.
//
// kube-proxy keeps UDP flows on a terminating pod until its readiness probe has failed. With kubeadm's probe that is 25
// seconds after CoreDNS has exited, and a fresh socket that gets the port of an earlier one joins such a flow.
func (o *operator) withdraw(ctx context.Context, pod client.Object) error {
	if pod.GetDeletionTimestamp() == nil || pod.GetLabels()[manifests.AppLabel] != manifests.App || !o.othersServe.Load() {
		return nil
	}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"`+manifests.AppLabel+`": "`+withdrawn+`"}}}`))
	return client.IgnoreNotFound(o.client.Patch(ctx, &corev1.Pod{ObjectMeta: system(pod.GetName())}, patch))
}

// withdrawLeaving catches up on what the watch has missed.
func (p *pass) withdrawLeaving() {
	ready := slices.DeleteFunc(slices.Clone(p.replicas), func(r *replica) bool { return !r.ready() })
	p.othersServe.Store(len(ready) > 0)
	for _, r := range p.replicas {
		p.may(p.withdraw(p.ctx, r.Pod))
	}
	p.othersServe.Store(len(ready) > 1) // The next to leave may be one of these.
}
