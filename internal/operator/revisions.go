package operator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/follow"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

const (
	// retryAfter is for a revision whose cause of failure, such as a missing image, lay outside it.
	retryAfter   = 5 * time.Minute
	mostRefusals = 3
)

// loadRevisions reads those that the status names, and sets serving.
func (p *pass) loadRevisions() {
	p.recoverStatus()
	var next string
	if p.status.Rollout != nil {
		next = p.status.Rollout.Revision
	}
	loaded := map[string]*manifests.Revision{}
	for _, id := range []string{p.status.Revision, next} {
		if id == "" {
			continue
		}
		if known := p.revisions[id]; known != nil {
			loaded[id] = known
			p.store(known)
		} else if stored, err := keep.Get(p.ctx, p.client, &corev1.ConfigMap{ObjectMeta: system(manifests.RevisionName(id))}); p.must(err) && stored != nil {
			loaded[id], _ = manifests.RevisionIn(stored) // One that is lost is made anew from the resource.
		}
	}
	p.revisions = loaded
	p.serving = loaded[cmp.Or(next, p.status.Revision)]
}

// recoverStatus lets a resource that takes the place of another go on from what serves.
func (p *pass) recoverStatus() {
	if p.status.Revision != "" || p.status.Rollout != nil || p.status.Deployment != "" {
		return
	}
	for _, name := range []string{manifests.Name, manifests.BesideName} {
		d := p.deployments[name]
		if scaleOf(d) == 0 || !hasRevision(d) {
			continue
		}
		id := d.Spec.Template.Labels[manifests.RevisionLabel]
		if scaleOf(p.deployments[otherName(name)]) == 0 && d.Status.UpdatedReplicas == d.Status.Replicas {
			p.status.Revision = id
		} else {
			p.status.Rollout = &v1alpha1.Rollout{Revision: id, Since: metav1.Now()}
		}
	}
}

// store makes sure that a revision's ConfigMap is there, and is the real one.
func (p *pass) store(revision *manifests.Revision) bool {
	wanted := revision.ConfigMap()
	live, err := keep.Get(p.ctx, p.client, wanted)
	if !p.must(err) {
		return false
	}
	if live != nil {
		if _, damage := manifests.RevisionIn(live); damage == nil {
			return true
		}
		if !p.must(p.keeper.Delete(p.ctx, live)) {
			return false
		}
	}
	return p.apply(wanted, nil)
}

// advance has the wanted revision tried, and records that it may be rolled out.
func (p *pass) advance() {
	switch {
	case p.wanted == nil || p.stillRefused(p.wanted):
		return
	case p.serving != nil && p.serving.ID == p.wanted.ID:
		return
	case p.revisions[p.wanted.ID] != nil: // The change was undone before it had been rolled out.
		p.status.Rollout = nil
		p.progress(v1alpha1.ReasonRollingOut, "going back to revision %s", p.wanted.ID)
		return
	}
	if p.untouched() {
		p.can(p.originals.Renew(p.ctx, p.foreign()...))
	}
	d := p.deploymentFor(p.wanted)
	if !p.must(p.keeper.Preview(p.ctx, d, p.deployments[d.Name])) || !p.try(p.wanted) {
		return
	}
	p.status.Rollout = &v1alpha1.Rollout{Revision: p.wanted.ID, Since: metav1.Now()}
	p.status.Refused = slices.DeleteFunc(p.status.Refused, func(r v1alpha1.Refusal) bool { return r.Revision == p.wanted.ID })
	p.revisions[p.wanted.ID] = p.wanted
	p.progress(v1alpha1.ReasonRollingOut, "rolling out revision %s", p.wanted.ID)
}

// refusalOf gives the refusal of a revision if that still stands, or nil.
func (p *pass) refusalOf(id string) *v1alpha1.Refusal {
	for i, refusal := range p.status.Refused {
		if refusal.Revision == id && time.Since(refusal.Time.Time) < retryAfter && !p.accepted(id) {
			return &p.status.Refused[i]
		}
	}
	return nil
}

// expireRefusals has each tried again. They stay on record, since a revision that has failed gets no benefit of the doubt.
func (p *pass) expireRefusals() {
	for i := range p.status.Refused {
		if refusal := &p.status.Refused[i]; time.Since(refusal.Time.Time) < retryAfter {
			refusal.Time.Time = refusal.Time.Add(-retryAfter)
		}
	}
}

func (p *pass) failedBefore(id string) bool {
	return slices.ContainsFunc(p.status.Refused, func(r v1alpha1.Refusal) bool { return r.Revision == id })
}

func (p *pass) stillRefused(revision *manifests.Revision) bool {
	refusal := p.refusalOf(revision.ID)
	if refusal != nil {
		p.stall(v1alpha1.ReasonRefused, fmt.Sprintf("revision %s is not rolled out: %s", refusal.Revision, refusal.Cause))
	}
	return refusal != nil
}

// refuse records a failure. The next pass acts on it.
func (p *pass) refuse(id, cause string) {
	others := slices.DeleteFunc(p.status.Refused, func(r v1alpha1.Refusal) bool { return r.Revision == id })
	p.status.Refused = append(others[max(len(others)-mostRefusals+1, 0):], v1alpha1.Refusal{Revision: id, Time: metav1.Now(), Cause: printable(cause)})
}

// pruneRevisions deletes those that no pod has, or is about to get.
func (p *pass) pruneRevisions() {
	stored := follow.Names(configMapKind)
	if !p.may(p.client.List(p.ctx, stored, inSystem, ourLabel, client.HasLabels{manifests.RevisionLabel})) {
		return
	}
	for _, item := range stored.Items {
		if id := item.Labels[manifests.RevisionLabel]; !p.inUse(id) && p.interrupted == nil {
			config := &corev1.ConfigMap{ObjectMeta: item.ObjectMeta}
			p.may(p.keeper.Delete(p.ctx, config))
		}
	}
}

func (p *pass) inUse(id string) bool {
	for _, d := range p.deployments {
		if d.Spec.Template.Labels[manifests.RevisionLabel] == id || p.blind && d.Status.UpdatedReplicas != d.Status.Replicas {
			return true
		}
	}
	return id == p.status.Revision || p.status.Rollout != nil && id == p.status.Rollout.Revision || id == p.onTrial ||
		slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.revision() == id }) || p.agentsMayMount(id)
}
