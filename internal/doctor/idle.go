package doctor

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
)

// provider is a DNS that a cloud puts at a fixed address of each node, outside any pod.
type provider struct {
	name, address string
	// label is on each of the cloud's nodes.
	label string
	// whole says that it has the cluster's names itself, and asks no replica.
	whole bool
}

var providers = []provider{
	{"AKS's LocalDNS", "169.254.10.11", "kubernetes.azure.com/cluster", false},
	{"Cloud DNS for GKE", "169.254.169.254", "cloud.google.com/gke-nodepool", true},
}

func (p provider) runs(n *survey.Node) bool { return n.Labels[p.label] != "" }

// providerAt gives the zero value for any other address.
func providerAt(address string) provider {
	if i := slices.IndexFunc(providers, func(p provider) bool { return p.address == address }); i >= 0 {
		return providers[i]
	}
	return provider{}
}

// idle says whether a Service has no replica and needs none, since the kubelets send pods to a DNS that does without it.
// The error is for one that may be so, where no kubelet could be read.
func (e *exam) idle(p pool) (bool, error) {
	if p.wanted > 0 || len(p.pods) > 0 {
		return false, nil
	}
	var read bool
	spared := map[string]bool{}
	for _, n := range e.Nodes.Value {
		if n.KubeletErr != nil {
			continue
		}
		if read = true; len(n.Kubelet.ClusterDNS) == 0 {
			return false, nil
		}
		for _, address := range n.Kubelet.ClusterDNS {
			if cloud := providerAt(address); cloud.whole && cloud.runs(n) || spared[address] {
				continue
			}
			if spared[address] = e.doesWithout(address, p); !spared[address] {
				return false, nil
			}
		}
	}
	inCloud := func(cloud provider) bool { return cloud.whole && slices.ContainsFunc(e.Nodes.Value, cloud.runs) }
	if !read && (len(e.Replicas) > 0 || slices.ContainsFunc(providers, inCloud)) {
		return false, errors.New("it has no replica, and only the kubelets' settings can tell whether pods ask it")
	}
	return read, nil
}

// doesWithout says whether an address is known to answer without a pool: it is another DNS Service's or an agent's,
// and no agent there forwards to the pool or has a fall-back.
func (e *exam) doesWithout(text string, p pool) bool {
	leadsToPool := func(address netip.Addr) bool { s := e.serviceAt(address); return s != nil && p.isBehind(s) }
	address, _ := netip.ParseAddr(text)
	if leadsToPool(address) || e.serviceAt(address) == nil && !e.agentsServe(address) {
		return false
	}
	return !slices.ContainsFunc(e.Workloads, func(w *survey.Workload) bool {
		if !slices.Contains(w.LocalIPs, address) {
			return false
		}
		_, fallsBack := w.Flag("fallbacksvc")
		config := e.Configs[w]
		return fallsBack || config.Err != nil || !config.Value.Verdict.OK || slices.ContainsFunc(config.Value.Forwards(), func(f facts.Forward) bool {
			return slices.ContainsFunc(f.Addresses, func(upstream netip.AddrPort) bool { return leadsToPool(upstream.Addr()) })
		})
	})
}

// needsNoReplica says whether every DNS Service is idle.
func (e *exam) needsNoReplica() bool {
	return len(e.Services) > 0 && !slices.ContainsFunc(e.pools(), func(p pool) bool { idle, _ := e.idle(p); return !idle })
}
