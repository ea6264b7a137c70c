package operator

import (
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/placement"
)

// trialName is the pod in which a revision is tried.
//
// It is a pod apart, and not a replica behind a readiness gate: with a gate, no replica could become ready while the
// operator is down.
const trialName = "keeldns-trial"

// trialGrace lets a server that is ready finish starting, and a flaky upstream show itself to the old replicas too.
const trialGrace = 5 * time.Second

// try takes a revision's trial a step further, and reports whether it has passed. One that fails is refused.
func (p *pass) try(revision *manifests.Revision) (passed bool) {
	if !p.store(revision) {
		return false
	}
	var peers []netip.AddrPort
	for _, r := range p.replicas {
		if r.answers {
			peers = append([]netip.AddrPort{r.address()}, peers...)
		} else if r.ready() {
			peers = append(peers, r.address())
		}
	}
	nothingToLose := len(peers) == 0 && !p.failedBefore(revision.ID)
	if p.blind || nothingToLose || p.accepted(revision.ID) {
		return true
	}
	p.onTrial = revision.ID
	p.progress(v1alpha1.ReasonTrying, "trying revision %s in a pod that gets no clients", revision.ID)
	switch pod := p.trialPod; {
	case pod == nil:
		err := p.client.Create(p.ctx, p.trialOf(revision))
		if missingRight(err) != "" {
			return !p.may(err)
		}
		p.must(err)
		return false
	case pod.Labels[manifests.RevisionLabel] != revision.ID || pod.DeletionTimestamp != nil:
		p.must(p.keeper.Delete(p.ctx, pod, client.GracePeriodSeconds(0)))
		return false
	}
	passed, cause := p.judge(&replica{Pod: p.trialPod}, revision, peers)
	if cause != "" {
		p.refuse(revision.ID, "its trial pod "+cause)
	}
	return passed
}

// judge gives neither a pass nor a cause while it is too early to say.
func (p *pass) judge(pod *replica, revision *manifests.Revision, peers []netip.AddrPort) (passed bool, cause string) {
	if verdict := placement.Unschedulable(pod.Pod); verdict != nil && time.Since(pod.CreationTimestamp.Time) > 3*grace {
		return false, "has no node: " + verdict.Message
	}
	if !pod.ready() {
		return false, pod.breakdown()
	}
	verdict := p.examiner(p.domain()).Trial(p.ctx, pod.address(), peers, manifests.OutlineOf(revision.Files()).Forwarded, p.spec.TrialNames)
	switch {
	case verdict.Failure == nil && verdict.Shared == nil:
		return true, ""
	case time.Since(pod.since(corev1.PodReady)) < trialGrace:
		return false, ""
	case verdict.Failure != nil:
		return false, verdict.Failure.Error()
	case p.failedBefore(revision.ID): // Or else it would get through at the first outage.
		return false, verdict.Shared.Error()
	}
	p.tell("SharedFailure", "revision %s %v, but so do the replicas that serve", revision.ID, verdict.Shared)
	return true, ""
}

// trialOf is a replica that no Service, budget or anti-affinity takes for one.
func (p *pass) trialOf(revision *manifests.Revision) *corev1.Pod {
	template := revision.Template()
	pod := &corev1.Pod{ObjectMeta: system(trialName), Spec: template.Spec}
	pod.Labels, pod.Annotations = template.Labels, template.Annotations
	if p.service != nil {
		for key := range p.service.Spec.Selector {
			delete(pod.Labels, key)
		}
	}
	delete(pod.Labels, manifests.AppLabel)
	pod.Labels[manifests.EngineLabel] = trialName
	// With an owner, it does not hold up kubectl drain.
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.Kind, Name: p.resource.Name, UID: p.resource.UID, Controller: new(true),
	}}
	spec := &pod.Spec
	spec.RestartPolicy, spec.TopologySpreadConstraints = corev1.RestartPolicyNever, nil
	spec.TerminationGracePeriodSeconds, spec.ActiveDeadlineSeconds = new(int64(0)), new(int64(2*startLimit.Seconds()))
	if spec.Affinity != nil {
		spec.Affinity.PodAntiAffinity = nil
	}
	for i := range spec.Containers {
		c := &spec.Containers[i]
		c.Lifecycle, c.TerminationMessagePolicy = nil, corev1.TerminationMessageFallbackToLogsOnError
		if c.ReadinessProbe != nil {
			c.ReadinessProbe.InitialDelaySeconds, c.ReadinessProbe.PeriodSeconds = 0, 1
		}
		for j := range c.Ports {
			c.Ports[j].HostPort = 0
		}
	}
	return pod
}

// endTrial removes a trial pod that this pass had no use for.
func (p *pass) endTrial() {
	if p.trialPod != nil && p.onTrial == "" && p.interrupted == nil {
		p.may(p.keeper.Delete(p.ctx, p.trialPod, client.GracePeriodSeconds(0)))
	}
}
