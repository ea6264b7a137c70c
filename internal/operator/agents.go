package operator

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/follow"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

const (
	cleanupName = manifests.AgentsName + "-cleanup"
	// parkedLabel is on no node. A DaemonSet that selects it loses its pods, and stays as the record that rules are left.
	parkedLabel = v1alpha1.Group + "/being-removed"
	// podSample bounds what is read of a DaemonSet that may have thousands of pods.
	podSample = 30
)

// agentLabel is on all the objects of the node agent but the cleanup.
var agentLabel = client.MatchingLabels{manifests.EngineLabel: manifests.AgentsName, v1alpha1.ManagedByLabel: v1alpha1.ManagedBy}

// daemonSets gives the operator's own two, either of which may be nil.
func (p *pass) daemonSets() (agents, cleanup *appsv1.DaemonSet, ok bool) {
	var list appsv1.DaemonSetList
	ok = p.can(p.client.List(p.ctx, &list, inSystem, ourLabel))
	for _, d := range list.Items {
		switch d.Name {
		case manifests.AgentsName:
			agents = &d
		case cleanupName:
			cleanup = &d
		}
	}
	return agents, cleanup, ok
}

// keepAgents starts or changes the node agents only once the replicas, on which they fall back, have a whole revision.
func (p *pass) keepAgents() {
	last := p.revisions[p.status.Revision]
	switch {
	case len(p.dns.NodeObjects) == 0:
		p.removeAgents()
	case last != nil:
		p.runAgents(last)
	}
}

func (p *pass) runAgents(revision *manifests.Revision) {
	if _, cleanup, _ := p.daemonSets(); cleanup != nil {
		p.must(p.keeper.Delete(p.ctx, cleanup))
		p.progress(v1alpha1.ReasonNodeAgents, "ending the clean-up of the nodes")
		return
	}
	wanted := manifests.First[*appsv1.DaemonSet](p.dns.NodeObjects)
	heldBack := p.wanted == nil || p.wanted.ID != revision.ID
	if heldBack {
		// The agents take their image and more from the replicas, and so wait with them.
		if live, _, _ := p.daemonSets(); live != nil {
			wanted.Spec.Template = live.Spec.Template
		} else {
			return
		}
	}
	revision.Pin(&wanted.Spec.Template.Spec)
	for _, object := range p.dns.NodeObjects {
		if !p.adopt(object) {
			return
		}
	}
	switch live, _, _ := p.daemonSets(); {
	case live != nil && p.rolledOut(live):
		if !heldBack { // The agents that run may need what the new ones will not.
			p.pruneAgentObjects(p.dns.NodeObjects)
		}
	case live != nil:
		p.progress(v1alpha1.ReasonNodeAgents, "node agents: %d of %d are up to date and ready",
			min(live.Status.UpdatedNumberScheduled, live.Status.NumberReady), live.Status.DesiredNumberScheduled)
		p.diagnoseDaemons(live)
	}
}

// rolledOut does not wait for nodes that are down.
func (p *pass) rolledOut(d *appsv1.DaemonSet) bool {
	least := d.Status.DesiredNumberScheduled - int32(p.nodes.CountDown(d.Spec.Template.Spec.NodeSelector))
	updated := d.Status.UpdatedNumberScheduled >= least || d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	return d.Status.ObservedGeneration == d.Generation && updated && d.Status.NumberReady >= least
}

// somePodsOf leaves out those on nodes that are down.
func (p *pass) somePodsOf(d *appsv1.DaemonSet) (pods []corev1.Pod, ok bool) {
	var list corev1.PodList
	down := p.nodes.Down()
	ok = p.must(p.client.List(p.ctx, &list, inSystem, client.MatchingLabels(d.Spec.Selector.MatchLabels), client.Limit(podSample+len(down))))
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return down[pod.Spec.NodeName] }), ok
}

func (p *pass) diagnoseDaemons(d *appsv1.DaemonSet) {
	pods, _ := p.somePodsOf(d)
	for i := range pods {
		if cause := (&replica{Pod: &pods[i]}).breakdown(); cause != "" {
			p.stall(v1alpha1.ReasonNodeAgents, fmt.Sprintf("the pod %s on %s %s", pods[i].Name, pods[i].Spec.NodeName, cause))
			return
		}
	}
}

// removeAgents stops the agents, takes their rules off the nodes, and only then removes the Services that those rules lead
// to. It reports whether all is gone.
func (p *pass) removeAgents() bool {
	agents, cleanup, ok := p.daemonSets()
	switch {
	case !ok:
		return p.interrupted == nil // Without the right to list them, none were made.
	case agents != nil && keep.Ignored(agents):
		return true
	case agents != nil:
		p.cleanNodes(agents, cleanup)
		return false
	case cleanup != nil:
		p.must(p.keeper.Delete(p.ctx, cleanup))
	}
	return p.pruneAgentObjects(nil)
}

func (p *pass) cleanNodes(agents, cleanup *appsv1.DaemonSet) {
	p.progress(v1alpha1.ReasonNodeAgents, "removing the node agents, and their rules")
	pod := &agents.Spec.Template.Spec
	if pod.NodeSelector[parkedLabel] == "" {
		pod.NodeSelector = labels.Merge(pod.NodeSelector, labels.Set{parkedLabel: "true"})
		p.must(p.client.Update(p.ctx, agents))
		return
	}
	if pods, ok := p.somePodsOf(agents); !ok || len(pods) > 0 {
		return
	}
	wanted, err := manifests.CleanupAfter(agents)
	if !p.must(err) || !p.apply(wanted, cleanup) || cleanup == nil {
		return
	}
	if p.rolledOut(cleanup) {
		p.must(p.originals.Release(p.ctx, agents))
	} else {
		p.diagnoseDaemons(cleanup)
	}
}

// pruneAgentObjects releases the agent's Services, account and ConfigMap, but for those that are still wanted.
func (p *pass) pruneAgentObjects(wanted []manifests.Typed) (ok bool) {
	for _, kind := range []schema.GroupVersionKind{serviceKind, accountKind, configMapKind} {
		list := follow.Names(kind)
		if !p.may(p.client.List(p.ctx, list, inSystem, agentLabel)) {
			return false
		}
		for _, item := range list.Items {
			empty, err := p.client.Scheme().New(kind)
			if !p.must(err) {
				return false
			}
			like := empty.(client.Object)
			like.SetNamespace(item.Namespace)
			like.SetName(item.Name)
			if !slices.ContainsFunc(wanted, func(w manifests.Typed) bool { return keep.Key(w) == keep.Key(like) }) && !p.release(like) {
				return false
			}
		}
	}
	return true
}

// agentsMayMount reports whether a node agent that watches the cluster may still have a revision's files.
func (p *pass) agentsMayMount(id string) bool {
	agents, _, _ := p.daemonSets()
	if agents == nil {
		return false
	}
	return agents.Status.ObservedGeneration < agents.Generation || agents.Status.UpdatedNumberScheduled < agents.Status.DesiredNumberScheduled ||
		slices.ContainsFunc(agents.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool {
			return v.ConfigMap != nil && v.ConfigMap.Name == manifests.RevisionName(id)
		})
}
