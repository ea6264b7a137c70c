package operator

import (
	"context"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/follow"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

// The time between passes when no watch has anything to say. No watch tells whether replicas answer.
const (
	busyInterval    = time.Second
	stalledInterval = 10 * time.Second
	restInterval    = 20 * time.Second
)

// operator is what lasts from one pass to the next. To lose it costs only time.
type operator struct {
	Options
	client  client.WithWatch
	keeper  *keep.Keeper
	nodes   *follow.Nodes
	streams []*follow.Stream
	gauges  *gauges

	// othersServe says that a replica may be withdrawn. The last must not be, since kube-proxy falls back on it.
	othersServe atomic.Bool
	// lastConfig is the ConfigMap coredns as it was last seen, in case somebody deletes it.
	lastConfig *corev1.ConfigMap

	apiAddress netip.Addr
	services   struct {
		count int64
		at    time.Time
	}
	// revisions are those in use, in case somebody deletes their ConfigMaps.
	revisions map[string]*manifests.Revision
	// failingSince has the replicas that are ready and do not answer.
	failingSince map[types.UID]time.Time
	// nudgedAt describes where the replicas were when the scheduler was last given another try.
	nudgedAt string
	moves    backoff
	// eventDenial lasts until an Event can be written.
	eventDenial error
}

// pass is one look at the cluster, and what follows from it.
type pass struct {
	*operator
	*report
	world
	ctx  context.Context
	spec *v1alpha1.Spec

	// dns is nil if the resource cannot be rendered. wanted is nil then too, and if the Corefile has errors.
	dns    *manifests.DNS
	wanted *manifests.Revision
	// serving is the revision that the replicas are to have now. It is nil until one has passed its trial.
	serving *manifests.Revision
	// onTrial is the revision whose trial goes on.
	onTrial string
}

// Reconcile makes one pass for the resource that is in charge.
func (o *operator) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.CoreDNSList
	if err := o.client.List(ctx, &list); err != nil {
		return reconcile.Result{}, err
	}
	var result reconcile.Result
	chief := v1alpha1.InCharge(list.Items)
	if chief == nil {
		o.gauges.clear()
		o.othersServe.Store(false)
	} else {
		p := &pass{operator: o, report: newReport(chief), ctx: ctx, spec: &chief.Spec}
		if p.run(); p.interrupted != nil {
			return retry(p.interrupted)
		}
		if err := o.publish(ctx, p.report); err != nil {
			return retry(err)
		}
		o.gauges.set(p.status)
		result.RequeueAfter = p.interval()
	}
	for i := range list.Items {
		if resource := &list.Items[i]; resource != chief {
			if err := o.publish(ctx, notInCharge(resource, chief)); err != nil {
				return retry(err)
			}
		}
	}
	return result, nil
}

// retry does not log a race with another writer, which is routine.
func retry(err error) (reconcile.Result, error) {
	if isRace(err) {
		return reconcile.Result{RequeueAfter: settle}, nil
	}
	return reconcile.Result{}, err
}

func notInCharge(resource, chief *v1alpha1.CoreDNS) *report {
	r := newReport(resource)
	r.status = &v1alpha1.Status{Conditions: r.status.Conditions}
	if resource.Namespace != v1alpha1.Namespace || chief == nil {
		r.stall(v1alpha1.ReasonNotInCharge, "only a resource in "+v1alpha1.Namespace+" that is not being deleted has any effect")
	} else {
		r.stall(v1alpha1.ReasonNotInCharge, fmt.Sprintf("the older resource %s is in charge of this cluster's DNS", chief.Name))
	}
	return r
}

func (p *pass) run() {
	if !p.observe() {
		return
	}
	if p.resource.Generation != p.status.ObservedGeneration {
		p.expireRefusals() // The change may be the cure.
	}
	p.withdrawLeaving()
	p.loadRevisions()
	problem := p.render()
	p.examine()
	if p.spec.HandBack {
		p.handBack()
	} else {
		p.operate(problem)
	}
	p.endRetired()
	p.place()
	p.endTrial()
	for _, stream := range p.streams {
		p.may(stream.Denial())
	}
	p.may(p.eventDenial)
}

func (p *pass) operate(problem *state) {
	if problem != nil {
		p.stall(problem.reason, problem.message)
	}
	if obstacle := p.obstacle(); obstacle != "" {
		p.stall(v1alpha1.ReasonForeignDNS, "nothing is changed, since "+obstacle+"; hand it over with the Helm chart, or remove it first")
		return
	}
	if p.dns == nil {
		p.replaceLost()
	} else {
		p.warn(p.dns.Warnings...)
		p.keepIdentity()
	}
	if p.serving != nil {
		p.serve()
	}
	if p.status.Revision == "" && p.status.Rollout == nil {
		if p.serving != nil { // The take-over has failed in this very pass.
			p.progress(v1alpha1.ReasonHandingBack, "handing back")
			return
		}
		if !p.retreat() && p.stalled == nil {
			return // Why it failed is told once DNS is as it was.
		}
	}
	p.advance()
	if p.dns != nil && p.serving != nil {
		p.keepBudget()
		p.keepAgents()
	}
	p.pruneRevisions()
}
