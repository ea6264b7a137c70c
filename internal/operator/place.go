package operator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/operator/placement"
)

// backoff slows down moves that the scheduler undoes, as it does when the free node is full.
type backoff struct {
	pause time.Duration
	until time.Time
}

func (b *backoff) step() {
	b.pause = min(max(2*b.pause, grace), time.Hour)
	b.until = time.Now().Add(b.pause)
}

func (p *pass) layout() placement.Layout {
	l := placement.Layout{Nodes: p.nodes.Open()}
	for _, r := range p.replicas {
		l.Pods = append(l.Pods, r.Pod)
	}
	return l
}

// placed names the replicas that have a node. It is never empty.
func (p *pass) placed() string {
	var names strings.Builder
	for _, r := range p.replicas {
		if r.Spec.NodeName != "" {
			names.WriteString(r.Name + " ")
		}
	}
	return "[" + names.String() + "]"
}

// toNudge gives the pods that the scheduler has forgotten. It gets one more try for each change in where the others are.
func (p *pass) toNudge() []*corev1.Pod {
	if p.placed() == p.nudgedAt {
		return nil
	}
	p.nudgedAt = "" // The same replicas may be left again later, and that is a change too.
	return p.layout().Forgotten()
}

// place evicts replicas whose replacements the scheduler will place better.
func (p *pass) place() {
	if p.interrupted != nil || p.handedBack != nil {
		return
	}
	if forgotten := p.toNudge(); len(forgotten) > 0 {
		for _, pod := range forgotten {
			if !p.may(p.evict(pod)) {
				return
			}
			p.tell("Rescheduled", "replacing the pending replica %s, since a node has become free for it", pod.Name)
		}
		p.nudgedAt = p.placed()
		return
	}
	atRest := p.serving != nil && p.step == nil && !slices.ContainsFunc(p.replicas, func(r *replica) bool { return !r.answers })
	if atRest && len(p.replicas) > 1 {
		p.moveApart()
	}
}

func (p *pass) moveApart() {
	pod := p.layout().Crowded()
	if pod == nil {
		p.moves = backoff{}
		return
	}
	crowding := fmt.Sprintf("replicas share the node %s while another node has none", pod.Spec.NodeName)
	if time.Now().Before(p.moves.until) {
		p.warn(crowding)
		return
	}
	switch err := p.evict(pod); {
	case apierrors.IsTooManyRequests(err): // The budget may only be behind, so the next pass asks again.
		p.warn(crowding + ", and their disruption budget lets none move")
	case p.may(err):
		p.moves.step()
		p.tell("MovedApart", "evicting %s: %s", pod.Name, crowding)
	}
}

// evict heeds the disruption budget, which a pending pod does not count against. It fails if the pod has changed.
func (p *pass) evict(pod *corev1.Pod) error {
	return p.client.SubResource("eviction").Create(p.ctx, pod, &policyv1.Eviction{
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}},
	})
}
