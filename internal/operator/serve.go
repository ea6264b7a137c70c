package operator

import (
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/keep"
	"github.com/keeldns/keeldns/internal/operator/placement"
)

// stepLimit is how long a take-over waits for a node. The replica that has to leave it may take 30 seconds.
const stepLimit = time.Minute

func otherName(deployment string) string {
	if deployment == manifests.Name {
		return manifests.BesideName
	}
	return manifests.Name
}

// nameFor is the Deployment in which a revision runs.
func (p *pass) nameFor(revision *manifests.Revision) string {
	if revision.Engine() == v1alpha1.EngineKeeldns && p.beside() {
		return manifests.BesideName
	}
	return manifests.Name
}

// deploymentFor gives the Deployment with a revision's pods. All else is as the resource says, if that can be rendered and
// is about the same Deployment, and otherwise stays as it is. It is nil if there is neither.
func (p *pass) deploymentFor(revision *manifests.Revision) (d *appsv1.Deployment) {
	name := p.nameFor(revision)
	switch live := p.deployments[name]; {
	case p.dns != nil && p.dns.Deployment.Name == name:
		d = p.dns.Deployment.DeepCopy()
	case live != nil:
		d = &appsv1.Deployment{ObjectMeta: system(name), Spec: *live.Spec.DeepCopy()}
		d.Labels, d.Spec.Replicas = maps.Clone(live.Labels), new(max(p.status.Replicas, 1))
	default:
		return nil
	}
	d.Spec.Template = *revision.Template()
	return d
}

// serve brings the replicas to the serving revision, and keeps them there.
func (p *pass) serve() {
	d := p.deploymentFor(p.serving)
	if d == nil {
		return
	}
	p.status.Engine, p.status.Image, p.status.Deployment = p.serving.Engine(), p.serving.Image(), d.Name
	p.can(p.originals.Note(p.ctx, p.foreign()...))
	live, other := p.deployments[d.Name], p.deployments[otherName(d.Name)]
	if other != nil && keep.Ignored(other) {
		other = nil
	}
	walking, full := scaleOf(other) > 0, scaleOf(d)
	p.keepService(d.Name)
	if walking || p.dns != nil && p.dns.SetsReplicas {
		p.retarget(noDeployment)
	} else if p.dns != nil {
		p.retarget(d.Name)
	}

	to, from := full, int32(0)
	if walking {
		if p.service == nil { // Nothing would lead clients to the new replicas.
			p.progress(v1alpha1.ReasonTakingOver, "waiting for the Service %s", manifests.ServiceName)
			return
		}
		to, from = p.walk(d.Name, full).Next()
	}
	d.Spec.Replicas = &to
	p.makeRoom(d)
	if !p.apply(d, live) {
		return
	}
	if p.retire(other, from); !p.scale(other, from) {
		return
	}
	if (to != scaleOf(live) || from != scaleOf(other)) && p.status.Rollout != nil {
		p.status.Rollout.Since = metav1.Now()
	}

	current := live != nil && live.Spec.Template.Labels[manifests.RevisionLabel] == p.serving.ID && scaleOf(live) == to
	switch {
	case walking:
		p.progress(v1alpha1.ReasonTakingOver, "taking over: %d of %d new replicas answer, and the Deployment %s has %d left", p.answeringOf(d.Name), full, other.Name, from)
	case current && p.settled(live):
		p.finishRollout(other)
	default:
		p.progress(v1alpha1.ReasonRollingOut, "rolling out revision %s: %d of %d replicas have it and answer", p.serving.ID, p.updatedOf(live), full)
	}
	if current && !p.rollBack(live, walking) && !walking {
		p.diagnose(d.Name)
	}
}

// makeRoom lets a rollout end an old replica first, if the old ones are somebody else's and keep new ones off their nodes.
// A surge alone would wait for a spare node.
func (p *pass) makeRoom(d *appsv1.Deployment) {
	repelling := p.count(d.Name, func(r *replica) bool {
		affinity := r.Spec.Affinity
		return r.revision() == "" && affinity != nil && affinity.PodAntiAffinity != nil &&
			len(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	})
	if rolling := d.Spec.Strategy.RollingUpdate; repelling > 0 && scaleOf(d) > 1 && p.spec.UpdateStrategy == nil && rolling != nil {
		rolling.MaxUnavailable = new(intstr.FromInt32(1))
	}
}

func (p *pass) updatedOf(d *appsv1.Deployment) int32 {
	switch {
	case d == nil:
		return 0
	case p.blind:
		return min(d.Status.UpdatedReplicas, d.Status.ReadyReplicas)
	}
	return p.count(d.Name, func(r *replica) bool { return r.answers && r.revision() == p.serving.ID })
}

// walk describes the way to a Deployment from the other one.
func (p *pass) walk(to string, full int32) placement.Walk {
	from := otherName(to)
	w := placement.Walk{
		To: scaleOf(p.deployments[to]), ToFull: full, ToAnswering: p.answeringOf(to), Blocked: p.unplacedOf(to) > 0,
		From: scaleOf(p.deployments[from]), FromFull: p.status.Replicas, FromReady: p.readyOf(from),
	}
	if d := p.deployments[from]; d != nil {
		w.FromReady = max(w.FromReady, d.Status.ReadyReplicas)
	}
	if from == manifests.Name && p.stock != nil && !keep.Ours(p.deployments[from]) {
		w.FromFull = scaleOf(p.stock)
	}
	return w
}

// scale changes nothing else of a Deployment, which may be nil.
func (p *pass) scale(d *appsv1.Deployment, replicas int32) bool {
	if d == nil || scaleOf(d) == replicas {
		return true
	}
	scaled := d.DeepCopy()
	scaled.Spec.Replicas = &replicas
	return p.interrupted == nil && p.must(p.client.Update(p.ctx, scaled))
}

// finishRollout is for a serving revision that all replicas have.
func (p *pass) finishRollout(other *appsv1.Deployment) {
	if other != nil && other.Name == manifests.BesideName {
		p.may(p.keeper.Delete(p.ctx, other))
	}
	// The ConfigMap comes first: once the revision is recorded, its Corefile is taken to need no migration.
	if p.wanted != nil && p.wanted.ID == p.serving.ID {
		if !p.keepSource() {
			return
		}
		p.status.DNSDomain = p.dns.DNSDomain
	}
	if p.status.Rollout != nil {
		p.status.Revision, p.status.Rollout = p.serving.ID, nil
		p.tell("RolledOut", "all replicas have revision %s", p.serving.ID)
	}
}

// rollBack refuses a revision that passed its trial and then fails as a replica, if there is anything to go back to.
func (p *pass) rollBack(live *appsv1.Deployment, walking bool) bool {
	rollout := p.status.Rollout
	if rollout == nil || p.accepted(rollout.Revision) || p.status.Revision == "" && p.stock == nil {
		return false
	}
	cause := p.failure(func(r *replica) bool { return r.revision() == rollout.Revision })
	switch {
	case cause != "":
	case p.blind:
		cause = p.blindFailure(live)
	case walking && time.Since(rollout.Since.Time) > stepLimit && p.unplaceable(live.Name) != "":
		cause = p.unplaceable(live.Name)
	case walking && time.Since(rollout.Since.Time) > stepLimit+startLimit:
		cause = fmt.Sprintf("the Deployment %s gets no further than %d replicas", live.Name, p.answeringOf(live.Name))
	}
	if cause != "" {
		p.refuse(rollout.Revision, cause)
		p.status.Rollout = nil
		p.tell("RollingBack", "rolling back revision %s: %s", rollout.Revision, cause)
	}
	return cause != ""
}
