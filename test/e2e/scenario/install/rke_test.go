//go:build e2e && linux

package install

import (
	"net/netip"
	"testing"

	"github.com/keeldns/keeldns/test/e2e/cluster"
)

// TestRKE has kubelets that send pods to the node agent, as RKE's do.
func TestRKE(t *testing.T) {
	s := start(t, cluster.Options{ServiceRange: netip.MustParsePrefix("10.43.0.0/16"), ClusterDNS: netip.MustParseAddr(agentAddress)})
	file := input(t, "rke-cluster.yml")

	step(t, "render", func(t *testing.T) {
		manifest := s.succeeds(t, file, "render --image "+image, "--cluster-dns="+agentAddress)
		_, err := s.Control.Run(manifest, "kubectl", "apply", "--filename=-")
		cluster.Check(t, err)
		s.expectPods(t, cluster.DNSPods, 2, image)
		s.expectPods(t, agentPods, len(s.Nodes), image)
		s.AwaitDNS(t)
		s.expectDNS(t)
	})
	step(t, "install", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.succeeds(t, file, "install --image "+image, "DNS answers at 10.43.0.10, from 2 replicas of "+image)
		})
		s.expectDNS(t)
	})
	step(t, "pods keep their nameserver", func(t *testing.T) {
		const refusal = "pods would be left without DNS: they ask the node agent at " + agentAddress
		s.fails(t, "", "uninstall", refusal, "--cluster-dns=10.43.0.10")
		s.fails(t, "dns: {provider: coredns}", "install", refusal)
		s.fails(t, "dns: {nodelocal: {ip_address: 169.254.20.11}}", "install", refusal)
		s.expectDNS(t)
	})
	step(t, "failed upgrade", func(t *testing.T) {
		s.fails(t, "", "install --timeout 12s --image "+absentImage, "the operator is back at "+image)
		s.expectPods(t, operatorPods, 1, image)
		s.expectDNS(t)
	})
	step(t, "kubelets that point elsewhere", func(t *testing.T) {
		s.fails(t, "dns: {nodelocal: {ip_address: 169.254.20.11}}", "install --force",
			"the replicas answer, but a pod on ", "kubelet has --cluster-dns="+agentAddress+", and the Service kube-dns is at 10.43.0.10")
	})
}
