package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
)

const (
	// withdrawn takes the place of kube-dns in the label of a replica that is on its way out.
	withdrawn   = manifests.App + "-leaving"
	withdrawnAt = v1alpha1.Group + "/withdrawn-at"
	// retirement comes on top of the server's own lameduck.
	retirement = 5 * time.Second
)

// withdraw takes a replica that has been deleted out of the Services at once, while it still answers.
//
// kube-proxy keeps UDP flows on a terminating pod until its readiness probe has failed. With kubeadm's probe that is 25
// seconds after CoreDNS has exited, and a fresh socket that gets the port of an earlier one joins such a flow.
func (o *operator) withdraw(ctx context.Context, pod client.Object) error {
	if pod.GetDeletionTimestamp() == nil || pod.GetLabels()[manifests.AppLabel] != manifests.App || !o.othersServe.Load() {
		return nil
	}
	return o.relabel(ctx, pod)
}

func (o *operator) relabel(ctx context.Context, pod client.Object) error {
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}, "annotations": {%q: %q}}}`,
		manifests.AppLabel, withdrawn, withdrawnAt, time.Now().Format(time.RFC3339Nano))
	return client.IgnoreNotFound(o.client.Patch(ctx, &corev1.Pod{ObjectMeta: system(pod.GetName())}, client.RawPatch(types.MergePatchType, patch)))
}

// retire withdraws one replica of a Deployment that is about to lose one. Its ReplicaSet then lets go of it, so it goes on
// answering until endRetired deletes it. Somebody else's server may have a short lameduck, or none.
func (p *pass) retire(d *appsv1.Deployment, remaining int32) {
	if p.interrupted != nil || remaining != scaleOf(d)-1 || p.count(d.Name, (*replica).ready) != scaleOf(d) {
		return // One that is not ready goes first, and has no clients.
	}
	i := slices.IndexFunc(p.replicas, func(r *replica) bool { return r.of(d.Name) && r.ready() })
	if p.replicas[i].Labels[manifests.EngineLabel] != string(v1alpha1.EngineKeeldns) {
		p.may(p.relabel(p.ctx, p.replicas[i].Pod))
	}
}

// endRetired deletes the retired replicas that kube-proxy has had time to drop.
func (p *pass) endRetired() {
	for _, r := range p.replicas {
		if r.leaving() && r.DeletionTimestamp == nil {
			p.progress(v1alpha1.ReasonTakingOver, "taking over: an old replica is answering its last queries")
			if since, _ := time.Parse(time.RFC3339Nano, r.Annotations[withdrawnAt]); time.Since(since) > retirement {
				p.may(p.evict(r.Pod))
			}
		}
	}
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
