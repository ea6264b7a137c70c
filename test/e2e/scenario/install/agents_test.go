//go:build e2e && linux

package install

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/keeldns/keeldns/test/e2e/cluster"
)

var askedForAddresses = regexp.MustCompile(`(?m)^coredns_dns_requests_total\{.*type="AAAA".* [1-9]`)

// TestNodeLocal adds agents to kubeadm's DNS, with no change to the kubelets, and takes them away again.
func TestNodeLocal(t *testing.T) {
	s := start(t, cluster.Options{})
	s.Load(t, nextImage, cluster.KeeldnsImage(t))
	s.AddStockDNS(t)
	const objects = "deployments,daemonsets,services,configmaps,serviceaccounts,poddisruptionbudgets --output=custom-columns=:kind,:metadata.name,:spec,:data.Corefile"
	before := s.get(t, objects)

	step(t, "install", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.succeeds(t, resourceFile("cluster", "nodeLocal: {}"), "install --image "+image, "It takes over from Deployment kube-system/coredns")
		})
		s.expectPods(t, agentPods, len(s.Nodes), image)
		s.expectDNS(t)
		for _, pod := range s.AwaitPods(t, agentPods, len(s.Nodes)) {
			metrics := s.Kubectl(t, "get", "--raw=/api/v1/namespaces/kube-system/pods/"+pod.Name+":9253/proxy/metrics")
			if !askedForAddresses.MatchString(metrics) {
				t.Errorf("no pod has asked %s", pod.Name)
			}
		}
	})
	step(t, "upgrade and watch", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.succeeds(t, resourceFile("cluster", "nodeLocal: {watch: true}"), "install --image "+nextImage, "spec.nodeLocal.watch: (unset) -> true", "of "+nextImage+".")
		})
		s.expectPods(t, agentPods, len(s.Nodes), nextImage)
		s.expectPods(t, cluster.DNSPods, 2, nextImage)
		s.withoutReplicas(t, func() {
			s.Kubectl(t, "create", "service", "clusterip", "new", "--clusterip=10.96.7.7", "--tcp=80")
			for _, n := range s.Nodes {
				s.Eventually(t, func() error { return n.Client.Expect(cluster.Glibc, cluster.Host, "new", "10.96.7.7") })
			}
			s.expectDNS(t)
		})
	})
	step(t, "uninstall", func(t *testing.T) {
		for _, n := range s.Nodes {
			if n.AgentTraces(t) == nil {
				t.Errorf("there is nothing to remove from %s", n.Name)
			}
		}
		s.LoseNothing(t, func() {
			s.succeeds(t, "", "uninstall", "has 2 of 2 pods ready, of "+cluster.KubeadmDNSImage)
			for _, n := range s.Nodes {
				if traces := n.AgentTraces(t); traces != nil {
					t.Errorf("left on %s:\n%s", n.Name, strings.Join(traces, ""))
				}
			}
			s.expectPods(t, cluster.DNSPods, 2, cluster.KubeadmDNSImage)
		})
		s.expectNoOperator(t)
		s.expectDNS(t)
		if after := s.get(t, objects); after != before {
			t.Errorf("before:\n%safter:\n%s", before, after)
		}
	})
}

// withoutReplicas runs f while the central replicas stand still, so that only the agents can answer.
func (s site) withoutReplicas(t *testing.T, f func()) {
	for _, pod := range s.AwaitPods(t, cluster.DNSPods, 2) {
		replica := s.Process(t, pod)
		replica.Signal(t, syscall.SIGSTOP)
		defer replica.Signal(t, syscall.SIGCONT)
	}
	f()
}
