package operator

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

// handBack restores the DNS that was taken over, and removes what the operator made.
func (p *pass) handBack() {
	if p.stock == nil {
		if p.removeAgents() {
			p.handedBack = &state{v1alpha1.ReasonNothingToRestore, "there was no DNS before the operator's, so its replicas are left serving"}
		}
		return
	}
	back := p.giveStockItsCorefile() && p.restore(&corev1.Service{ObjectMeta: system(manifests.ServiceName)}) && p.retreat()
	if gone := p.removeAgents(); !back || !gone {
		p.progress(v1alpha1.ReasonHandingBack, "handing back")
		return
	}
	p.status.Revision, p.status.Rollout, p.status.Refused = "", nil, nil
	p.status.Engine, p.status.Image, p.status.Deployment, p.status.Replicas = "", "", "", 0
	p.pruneRevisions()
	done := p.restore(&corev1.ServiceAccount{ObjectMeta: system(manifests.Name)})
	if p.ReconcileRBAC {
		for _, object := range manifests.ServerRBAC() {
			done = p.restore(object) && done
		}
	}
	if budget, err := keep.Get(p.ctx, p.client, &policyv1.PodDisruptionBudget{ObjectMeta: system(manifests.Name)}); p.may(err) && budget != nil {
		done = p.release(budget) && done
	}
	if done && p.interrupted == nil {
		p.may(p.originals.Discard(p.ctx))
		p.handedBack = &state{v1alpha1.ReasonRestored, "the Deployment " + manifests.Name + " serves as it did before"}
	}
}

// giveStockItsCorefile leaves a Corefile in the ConfigMap that the stock server has passed a trial with, since its pods
// mount that ConfigMap itself. It reports whether they may start.
func (p *pass) giveStockItsCorefile() bool {
	template := &p.stock.Spec.Template
	if live := p.deployments[manifests.Name]; live != nil && (!keep.Ours(live) || !hasRevision(live)) {
		if scaleOf(live) > 0 || p.untouched() {
			return true
		}
		template = &live.Spec.Template // kubeadm may have upgraded it meanwhile.
	}
	original, err := keep.Original(p.originals, &corev1.ConfigMap{ObjectMeta: system(manifests.Name)})
	if !p.must(err) {
		return false
	}
	var refusal *v1alpha1.Refusal
	for _, files := range p.corefilesForStock(original) {
		revision := manifests.NewRevision(template, files)
		if refusal = p.refusalOf(revision.ID); refusal == nil {
			return p.try(revision) && p.leaveFiles(files, original)
		}
	}
	if refusal != nil {
		p.stall(v1alpha1.ReasonRefused, "the Deployment "+manifests.Name+" cannot take DNS back, as revision "+refusal.Revision+": "+refusal.Cause)
	}
	return refusal == nil
}

// corefilesForStock lists the candidates, best first: people's latest edit that served, and then what was there before.
func (p *pass) corefilesForStock(original *corev1.ConfigMap) (candidates []*corev1.ConfigMap) {
	last := p.revisions[p.status.Revision]
	switch {
	case last == nil || original != nil && (p.spec.Corefile != "" || p.blind):
	case p.config != nil && p.wanted != nil && p.wanted.ID == last.ID:
		candidates = append(candidates, p.config)
	default:
		candidates = append(candidates, last.ConfigMap())
	}
	if original != nil {
		candidates = append(candidates, original)
	}
	return candidates
}

// leaveFiles lays files over the ConfigMap, and gives it its owner's marks back. What they displace stays under other keys.
func (p *pass) leaveFiles(files, original *corev1.ConfigMap) bool {
	next := &corev1.ConfigMap{ObjectMeta: system(manifests.Name), Data: map[string]string{}, BinaryData: files.BinaryData}
	if marks := cmp.Or(original, p.config); marks != nil {
		next.Labels, next.Annotations = marks.Labels, marks.Annotations
	}
	if p.config != nil {
		maps.Copy(next.Data, p.config.Data)
		next.BinaryData = p.config.BinaryData
	}
	for key, text := range files.Data {
		if edited, found := next.Data[key]; found && edited != text {
			next.Data[key+manifests.RefusedSuffix] = edited
		}
		next.Data[key] = text
	}
	if p.config != nil && !keep.Ours(p.config) && maps.Equal(next.Data, p.config.Data) {
		return true
	}
	return p.must(p.keeper.Restore(p.ctx, next, p.config))
}

// retreat walks from the operator's replicas back to those that were taken over. It reports whether that is done.
func (p *pass) retreat() bool {
	ours := func(r *replica) bool { return r.revision() != "" }
	if p.stock == nil || p.untouched() && !slices.ContainsFunc(p.replicas, ours) {
		p.retarget(manifests.Name)
		return true
	}
	live, own := p.deployments[manifests.Name], p.deployments[manifests.BesideName]
	full := cmp.Or(scaleOf(p.stock), manifests.DefaultReplicas)
	to, from := full, int32(0)
	if scaleOf(own) > 0 {
		p.retarget(noDeployment)
		to, from = p.walk(manifests.Name, full).Next()
	}
	restored := live != nil && !keep.Ours(live)
	if restored {
		restored = p.scale(live, to) && p.scale(own, from) && scaleOf(live) == full
	} else {
		original := p.stock.DeepCopy()
		original.Spec.Replicas = &to
		if scaleOf(own) > 0 || p.easeInto(original, live) {
			p.must(p.keeper.Restore(p.ctx, original, live))
		}
	}
	if restored && scaleOf(own) == 0 && p.settled(live) && !p.anyUp(ours) {
		p.retarget(manifests.Name)
		if own == nil {
			return true
		}
		p.must(p.keeper.Delete(p.ctx, own))
	}
	p.progress(v1alpha1.ReasonHandingBack, "handing back: %d of %d replicas of the Deployment %s answer, and %d of the operator's are left",
		p.count(manifests.Name, func(r *replica) bool { return r.answers && !ours(r) }), full, manifests.Name,
		p.count(manifests.Name, ours)+p.count(manifests.BesideName, ours))
	p.diagnose(manifests.Name)
	return false
}

func hasRevision(d *appsv1.Deployment) bool {
	return d.Spec.Template.Labels[manifests.RevisionLabel] != ""
}

// easeInto rolls the original's pods out before the rest of it comes back, if its own strategy would stop all replicas at
// once, as the kops operator's does. It reports whether the rest may come.
func (p *pass) easeInto(original, live *appsv1.Deployment) bool {
	switch {
	case scaleOf(live) == 0 || keep.Ignored(live) || !stopsAllAtOnce(original):
		return true
	case !hasRevision(live):
		return p.settled(live) || p.unplaceable(live.Name) != "" // With no node to spare, only a gap leads back.
	}
	next := live.DeepCopy()
	next.Spec.Template, next.Spec.Replicas = original.Spec.Template, original.Spec.Replicas
	next.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(scaleOf(original) - 1)),
	}}
	p.must(p.client.Update(p.ctx, next))
	return false
}

func stopsAllAtOnce(d *appsv1.Deployment) bool {
	rolling := d.Spec.Strategy.RollingUpdate
	if rolling == nil {
		return true
	}
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, int(scaleOf(d)), false) // The API server has checked it.
	return unavailable >= int(scaleOf(d))
}

// anyUp looks among the replicas whose nodes are up. The others cannot be waited for.
func (p *pass) anyUp(matches func(*replica) bool) bool {
	down := p.nodes.Down()
	return slices.ContainsFunc(p.replicas, func(r *replica) bool { return matches(r) && !down[r.Spec.NodeName] })
}
