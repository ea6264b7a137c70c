package install

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

// refuse stops before a step that could leave pods without DNS, unless --force says to go on.
func (s *Session) refuse(danger error, remedy string) error {
	if s.Force {
		s.warn("%s", danger)
		return nil
	}
	return fmt.Errorf("%w\nNothing was changed. %s, or add --force", danger, remedy)
}

func named(w *survey.Workload, kind survey.Kind, name string) bool {
	return w.Kind == kind && w.Namespace == v1alpha1.Namespace && w.Name == name
}

// stranger finds replicas that pods ask, and that the operator would not know how to take over from.
func (now *state) stranger() *survey.Workload {
	for _, w := range now.dns.Workloads {
		usual := named(w, survey.Deployment, manifests.Name) && w.Template.Labels[manifests.AppLabel] == manifests.App && now.dnsIP() != ""
		if !w.Agent && !ours(w) && !usual && w.Wanted > 0 && len(now.dns.Services) > 0 && w.Behind(now.dns.Services[0]) {
			return w
		}
	}
	return nil
}

func (s *Session) mayTakeOver(now *state) error {
	w := now.stranger()
	if w == nil {
		return nil
	}
	return s.refuse(fmt.Errorf("DNS is served by %s %s, and the operator takes over only from a Deployment %s with pods labelled %s, behind the Service %s",
		w.Kind, survey.Name(w), manifests.Name, replicaLabel, manifests.ServiceName), "For the coredns Helm chart use keeldns's own (docs/helm.md)")
}

// droppedAddresses are those that agents have now, and will not have. wanted is empty if there are to be no agents of
// the operator's, which then leaves those of others alone.
func (now *state) droppedAddresses(wanted []netip.Addr) (dropped []netip.Addr) {
	for _, w := range now.dns.Workloads {
		if named(w, survey.DaemonSet, manifests.AgentsName) && (ours(w) || len(wanted) > 0) {
			dropped = slices.DeleteFunc(slices.Clone(w.LocalIPs), func(a netip.Addr) bool { return a.String() == now.dnsIP() || slices.Contains(wanted, a) })
		}
	}
	return dropped
}

// mayChangeAgents refuses to take an address off the nodes while some kubelet sends pods to it, or might.
func (s *Session) mayChangeAgents(ctx context.Context, now *state, wanted []netip.Addr) error {
	dropped := now.droppedAddresses(wanted)
	if len(dropped) == 0 {
		return nil
	}
	var (
		addresses      = words.List(texts(dropped))
		remedy         = fmt.Sprintf("Give the kubelets --cluster-dns=%s and make their pods anew", cmp.Or(now.dnsIP(), "the address of kube-dns"))
		nodes, unknown = survey.ReadyNodes(ctx, s.client)
		dependent      []string
	)
	survey.ReadKubelets(ctx, s.client, nodes)
	for _, n := range nodes {
		if slices.Contains(texts(dropped), firstNameserver(n.Kubelet)) {
			dependent = append(dependent, n.Name)
		} else if n.KubeletErr != nil && unknown == nil {
			unknown = fmt.Errorf("node %s: %w", n.Name, n.KubeletErr)
		}
	}
	switch {
	case dependent != nil:
		return s.refuse(fmt.Errorf("pods would be left without DNS: they ask the node agent at %s, by the kubelet's setting on %s", addresses, words.List(dependent)), remedy)
	case unknown != nil:
		return s.refuse(fmt.Errorf("pods may be left without DNS, since it is not known whether the kubelets send them to the node agent at %s: %w", addresses, unknown), remedy)
	}
	s.warn("a pod that started while its kubelet had --cluster-dns=%s loses DNS until it is made anew", addresses)
	return nil
}

func firstNameserver(k survey.Kubelet) string { return cmp.Or(k.ClusterDNS...) }
