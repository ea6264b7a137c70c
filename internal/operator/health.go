package operator

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/exam"
	"github.com/keeldns/keeldns/internal/operator/placement"
)

const (
	// patience is the wait for each answer. A replica has its upstream's reply well within it.
	patience = time.Second
	// grace is how long a replica may fail, or be without a node, before that counts.
	grace = 10 * time.Second
	// serviceQuestions reach most replicas of a small Deployment.
	serviceQuestions = 8
)

func (p *pass) examiner(domain string) exam.Examiner {
	return exam.Examiner{Domain: domain, API: p.apiAddress, Patience: patience}
}

// domain is the one that is wanted. While it is being changed, status has the old one.
func (p *pass) domain() string {
	if p.dns != nil {
		return p.dns.DNSDomain
	}
	return cmp.Or(p.status.DNSDomain, manifests.DefaultDomain)
}

func (p *pass) ask(server netip.AddrPort) error {
	err := p.examiner(p.domain()).Cluster(p.ctx, server)
	if old := p.status.DNSDomain; err != nil && old != "" && old != p.domain() {
		return p.examiner(old).Cluster(p.ctx, server)
	}
	return err
}

// examine asks every ready replica for a cluster name, and sets what the status says of health.
func (p *pass) examine() {
	var fault error
	if p.blind {
		fault = p.examineService()
	} else {
		fault = p.examineReplicas()
	}
	switch p.status.Healthy = p.status.Answering > 0; {
	case p.status.Healthy:
		p.available = &state{"Answering", fmt.Sprintf("replicas that answer: %d", p.status.Answering)}
	case fault != nil:
		p.available = &state{v1alpha1.ReasonNotAnswering, printable(fault.Error())}
	default:
		p.available = &state{v1alpha1.ReasonNotAnswering, "no replica is ready"}
	}
}

func (p *pass) examineReplicas() (fault error) {
	ready := slices.DeleteFunc(slices.Clone(p.replicas), func(r *replica) bool { return !r.ready() })
	failing := map[types.UID]time.Time{}
	p.status.Answering = 0
	for i, err := range exam.Each(ready, func(r *replica) error { return p.ask(r.address()) }) {
		r := ready[i]
		if r.answers, r.fault = err == nil, err; r.answers {
			p.status.Answering++
		} else {
			failing[r.UID] = cmp.Or(p.failingSince[r.UID], time.Now())
			fault = cmp.Or(fault, fmt.Errorf("the replica %s %w", r.Name, err))
		}
	}
	p.failingSince = failing
	return fault
}

func (p *pass) examineService() error {
	p.status.Answering = p.readyOf(manifests.Name) + p.readyOf(manifests.BesideName)
	address, _ := netip.ParseAddr(p.status.DNSIP)
	if !address.IsValid() || p.status.Answering == 0 {
		p.status.Answering = 0
		return nil
	}
	faults := exam.Each(slices.Repeat([]netip.AddrPort{netip.AddrPortFrom(address, 53)}, serviceQuestions), p.ask)
	if fault := cmp.Or(faults...); fault != nil {
		p.serviceFault = fmt.Errorf("the Service %s %w", manifests.ServiceName, fault)
	}
	if !slices.Contains(faults, nil) {
		p.status.Answering = 0
	}
	return p.serviceFault
}

// accepted reports whether people have said to roll a revision out whatever it answers.
func (p *pass) accepted(revision string) bool {
	return revision != "" && p.resource.Annotations[v1alpha1.AcceptAnnotation] == revision
}

func (p *pass) count(deployment string, counts func(*replica) bool) (n int32) {
	for _, r := range p.replicas {
		if r.of(deployment) && counts(r) {
			n++
		}
	}
	return n
}

// readyOf counts the replicas that get clients' queries.
func (p *pass) readyOf(deployment string) int32 {
	if d := p.deployments[deployment]; p.blind && d != nil {
		return d.Status.ReadyReplicas
	}
	return p.count(deployment, (*replica).ready)
}

// answeringOf counts the replicas that may be relied on.
func (p *pass) answeringOf(deployment string) int32 {
	if p.blind && p.serviceFault == nil {
		return p.readyOf(deployment)
	}
	return p.count(deployment, func(r *replica) bool { return r.answers || r.ready() && p.accepted(r.revision()) })
}

// unplacedOf counts the replicas for which the scheduler has found no node.
func (p *pass) unplacedOf(deployment string) int32 {
	return p.count(deployment, func(r *replica) bool { return !r.leaving() && placement.Unschedulable(r.Pod) != nil })
}

// settled reports whether a Deployment has only pods of its present template, and all that can have a node answer.
func (p *pass) settled(d *appsv1.Deployment) bool {
	if d == nil || d.Status.ObservedGeneration < d.Generation || d.Status.Replicas != scaleOf(d) || d.Status.UpdatedReplicas != scaleOf(d) {
		return false
	}
	answering := p.answeringOf(d.Name)
	if p.unplaceable(d.Name) != "" {
		answering += p.unplacedOf(d.Name)
	}
	return p.answeringOf(d.Name) > 0 && answering >= scaleOf(d)
}

// unplaceable says why a replica has no node, once no other's leaving can give it one.
func (p *pass) unplaceable(deployment string) string {
	if p.anyUp((*replica).leaving) || len(p.toNudge()) > 0 {
		return ""
	}
	for _, r := range p.replicas {
		if verdict := placement.Unschedulable(r.Pod); verdict != nil && r.of(deployment) && time.Since(verdict.LastTransitionTime.Time) > grace {
			cause, _, _ := strings.Cut(verdict.Message, " preemption:")
			return fmt.Sprintf("no node is free for %d of the %d replicas of the Deployment %s: %s",
				p.unplacedOf(deployment), scaleOf(p.deployments[deployment]), deployment, cause)
		}
	}
	return ""
}

// failure says why a replica that has a node does not serve. Only those that it is told to judge count.
func (p *pass) failure(judged func(*replica) bool) string {
	down := p.nodes.Down()
	for _, r := range p.replicas {
		if !judged(r) || down[r.Spec.NodeName] {
			continue
		}
		if cause := r.breakdown(); cause != "" {
			return fmt.Sprintf("the replica %s %s", r.Name, cause)
		}
		if r.fault != nil && !p.accepted(r.revision()) && time.Since(p.failingSince[r.UID]) > grace {
			return fmt.Sprintf("the replica %s %v", r.Name, r.fault)
		}
	}
	return ""
}

// blindFailure is failure for a rollout whose pods cannot be read.
func (p *pass) blindFailure(d *appsv1.Deployment) string {
	if p.serviceFault != nil && !errors.Is(p.serviceFault, exam.ErrSilent) && p.resource.Status.Healthy {
		return p.serviceFault.Error()
	}
	if c := conditionOf(d, appsv1.DeploymentProgressing, corev1.ConditionFalse); c != nil {
		return c.Message
	}
	return ""
}

// conditionOf gives a Deployment's condition if it has the given status, and is about the present spec.
func conditionOf(d *appsv1.Deployment, kind appsv1.DeploymentConditionType, status corev1.ConditionStatus) *appsv1.DeploymentCondition {
	if d == nil || d.Status.ObservedGeneration < d.Generation {
		return nil
	}
	for i, c := range d.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return &d.Status.Conditions[i]
		}
	}
	return nil
}

// diagnose stalls if a Deployment's replicas have something wrong that waiting will not cure.
func (p *pass) diagnose(deployment string) {
	if cause := p.failure(func(r *replica) bool { return r.of(deployment) }); cause != "" {
		p.stall(v1alpha1.ReasonNotAnswering, cause)
	}
	if cause := p.unplaceable(deployment); cause != "" {
		p.stall(v1alpha1.ReasonUnschedulable, cause)
	}
	if c := conditionOf(p.deployments[deployment], appsv1.DeploymentReplicaFailure, corev1.ConditionTrue); c != nil {
		p.stall(v1alpha1.ReasonRejected, c.Message)
	}
	if c := conditionOf(p.deployments[deployment], appsv1.DeploymentProgressing, corev1.ConditionFalse); c != nil && p.stalled == nil {
		p.stall(v1alpha1.ReasonNotAnswering, c.Message)
	}
}
