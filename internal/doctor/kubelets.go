package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

func (e *exam) kubelets() string {
	if e.cannot("Nodes", e.Nodes.Err) {
		return ""
	}
	byAddress, byDomain := map[string][]string{}, map[string][]string{}
	for _, n := range e.Nodes.Value {
		if e.cannot("Node "+n.Name, n.KubeletErr) {
			continue
		}
		kubelet := n.Kubelet
		if len(kubelet.ClusterDNS) == 0 {
			byAddress[""] = append(byAddress[""], n.Name)
		}
		for _, address := range kubelet.ClusterDNS {
			byAddress[address] = append(byAddress[address], n.Name)
		}
		byDomain[kubelet.ClusterDomain] = append(byDomain[kubelet.ClusterDomain], n.Name)
	}
	addresses := slices.Sorted(maps.Keys(byAddress))
	for _, address := range addresses {
		e.judgeNameserver(address, byAddress[address])
	}
	for _, domain := range slices.Sorted(maps.Keys(byDomain)) {
		e.judgeDomain(domain, byDomain[domain])
	}
	return fmt.Sprintf("the pods of %s ask %s", words.Count(len(e.Nodes.Value), "node"), words.List(addresses))
}

func (e *exam) judgeNameserver(text string, nodes []string) {
	address, _ := netip.ParseAddr(text)
	onHost := func(p *survey.Pod) bool { return p.Spec.HostNetwork && p.Status.PodIP == text }
	if e.serviceAt(address) != nil || e.agentsServe(address) || text != "" && slices.ContainsFunc(e.Replicas, onHost) {
		return
	}
	// What doctor does not know may still answer.
	unknown := cmp.Or(e.Narrowed, e.ServiceCount.Err)
	if holder := e.Holders[address]; holder != "" {
		unknown = fmt.Errorf("it is Service %s, which is not labelled as cluster DNS", holder)
	}
	if cloud := providerAt(text); cloud.name != "" {
		if slices.ContainsFunc(e.Nodes.Value, cloud.runs) {
			return
		}
		unknown = fmt.Errorf("that is where %s answers, but no node has the label %s", cloud.name, cloud.label)
	}
	if address.IsValid() && e.cannot("--cluster-dns="+text, unknown) {
		return
	}
	f := Finding{
		Severity: Error, Objects: nodeObjects(nodes),
		Problem: fmt.Sprintf("pods on %s ask %s, which is the address of no DNS Service and no node agent", words.List(nodes), text),
		Fix:     e.fixOnNodes(nodes, "clusterDNS", "the address of a DNS Service"),
	}
	if text == "" {
		f.Problem = fmt.Sprintf("the kubelet has no --cluster-dns on %s, so pods there resolve no cluster name", words.List(nodes))
	}
	if len(e.Services) > 0 {
		s := e.Services[0]
		if f.Fix = e.fixOnNodes(nodes, "clusterDNS", s.Spec.ClusterIP); address.IsGlobalUnicast() {
			name := "dns-" + strings.NewReplacer(".", "-", ":", "-").Replace(strings.TrimSuffix(address.String(), "::"))
			f.Fix = Fix{
				fmt.Sprintf("if the address is in the Service range, a Service there mends running pods too. Otherwise set the kubelets' clusterDNS to %s", s.Spec.ClusterIP),
				[]string{e.kubectl(s.Namespace, "expose", reference("service", s), "--name="+name, "--cluster-ip="+address.String(), "--labels=k8s-app=kube-dns")},
			}
		}
	}
	e.find(f)
}

func (e *exam) serviceAt(address netip.Addr) *corev1.Service {
	for _, s := range e.Services {
		if slices.Contains(s.Spec.ClusterIPs, address.String()) {
			return s
		}
	}
	return nil
}

func (e *exam) agentsServe(address netip.Addr) bool {
	return slices.ContainsFunc(e.Workloads, func(w *survey.Workload) bool { return w.Agent && slices.Contains(w.LocalIPs, address) })
}

// judgeDomain needs every Corefile, since any may serve the domain, if only through a rewrite.
func (e *exam) judgeDomain(domain string, nodes []string) {
	var served dnsname.Zones
	for _, w := range e.inUse() {
		config := e.Configs[w]
		if e.cannot(object(w.Kind, w), config.Err) || !config.Value.Verdict.OK {
			return
		}
		for _, watcher := range config.Value.Watchers() {
			if served = union(served, watcher.Domains); watcher.In.Has("rewrite") {
				return
			}
		}
		for _, block := range config.Value.Blocks {
			if slices.Contains(block.Zones, dns.CanonicalName(domain)) && block.Has("rewrite") {
				return
			}
		}
	}
	if len(served) == 0 || slices.Contains(served, dns.CanonicalName(domain)) {
		return
	}
	e.find(Finding{
		Severity: Error, Objects: nodeObjects(nodes),
		Problem: fmt.Sprintf("pods on %s search the domain %q, and the Corefile serves %s, so short names fail", words.List(nodes), domain, words.List(served)),
		Fix:     e.fixOnNodes(nodes, "clusterDomain", strings.TrimSuffix(served[0], ".")),
	})
}

func (e *exam) fixOnNodes(nodes []string, setting, value string) Fix {
	return Fix{
		fmt.Sprintf("set %s to %s in the kubelet's configuration on each node, restart the kubelet, and replace the node's pods. This shows what it has now", setting, value),
		[]string{e.kubectl("", "get", "--raw=/api/v1/nodes/"+nodes[0]+"/proxy/configz")},
	}
}
