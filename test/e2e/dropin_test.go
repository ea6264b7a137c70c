//go:build e2e && linux

package e2e

import (
	_ "embed"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

var (
	//go:embed testdata/node-cache.yaml
	nodeCacheManifest string
	//go:embed testdata/node-cache.Corefile
	nodeCacheCorefile string
)

// TestDropIn follows a cluster whose kubelets are never touched, as one part after another gets keeldns's image.
func TestDropIn(t *testing.T) {
	s := startShop(t, cluster.Options{})
	t.Run("kubeadm's manifest", func(t *testing.T) {
		s.expectRights(t, centralPods, 2, "0000000000000400") // NET_BIND_SERVICE.
		s.testNames(t)
	})
	t.Run("node-cache's manifest", func(t *testing.T) {
		s.Kubectl(t, "create", "configmap", "kube-dns", "--namespace=kube-system", `--from-literal=stubDomains={"consul": ["`+upstream.IPs()[2]+`"]}`)
		s.addNodeCache(t)
		s.expectRights(t, agentPods, len(s.Nodes), "0000000000001400") // And NET_ADMIN.
		s.expectUntracked(t, s.testNames)

		s.Upstreams[2].Asked()
		cluster.Check(t, s.Nodes[0].Client.Expect(cluster.Glibc, cluster.Host, "db.consul.", outside("db.consul")...))
		if s.Upstreams[2].Asked() == 0 {
			t.Error("the stub domain's server was not asked")
		}
		s.Delete(t, nodeCacheManifest)
		s.expectNoAgentTraces(t)
	})
	agent := manifests.Node{Image: firstImage, ServiceAddresses: []netip.Addr{s.KubeDNS()}}
	t.Run("our manifest at the kube-dns address", func(t *testing.T) {
		s.deployAgent(t, agent)
		s.awaitAnswers(t, nodeAddress)
		s.expectNameserver(t, s.KubeDNS())
		s.expectUntracked(t, s.testNames)
	})
	t.Run("our manifest with the kernel cache", func(t *testing.T) {
		agent.KernelCache = []string{"veth*"}
		s.deployAgent(t, agent)
		s.expectRights(t, agentPods, len(s.Nodes), "0000008000001400") // And BPF.
		s.expectUntracked(t, s.testNames)
		s.expectKernelHits(t)
	})
	t.Run("our manifest with a watch", func(t *testing.T) {
		agent.KernelCache, agent.Watch = nil, &manifests.NodeWatch{ConfigMap: "coredns", ServiceAccount: "coredns"}
		s.deployAgent(t, agent)
		for _, pod := range s.AwaitPods(t, centralPods, 2) {
			s.Process(t, pod).Signal(t, syscall.SIGSTOP) // So the answers are the agents' own.
		}
		s.expectUntracked(t, s.testNames)
	})
}

var kernelHits = regexp.MustCompile(`(?m)^keeldns_kernel_cache_hits_total [1-9]`)

// expectKernelHits tells a kernel cache that works from one that has left everything to the sockets.
func (s *shop) expectKernelHits(t *testing.T) {
	for _, pod := range s.AwaitPods(t, agentPods, len(s.Nodes)) {
		s.Eventually(t, func() error {
			cluster.Check(t, s.Node(pod.Spec.NodeName).Client.Expect(cluster.Glibc, cluster.Host, "web.shop", webAddress))
			if !kernelHits.MatchString(s.Kubectl(t, "get", "--raw=/api/v1/namespaces/kube-system/pods/"+pod.Name+":9253/proxy/metrics")) {
				return fmt.Errorf("%s has answered nothing from the kernel", pod.Name)
			}
			return nil
		})
	}
}

// addNodeCache returns once the agents get the queries, which a manifest with no readiness probe does not tell.
func (s *shop) addNodeCache(t testing.TB) {
	s.Kubectl(t, "create", "configmap", "node-local-dns", "--namespace=kube-system", "--from-literal=Corefile="+nodeCacheCorefile)
	s.Apply(t, nodeCacheManifest)
	for _, agent := range s.agents(t) {
		s.Eventually(t, func() error {
			_, err := agent.Node.Run("", "test", "-s", fmt.Sprintf("/proc/%d/root/tmp/node-cache.pid", agent.PID))
			return err
		})
	}
	s.awaitAnswers(t, nodeAddress)
}

// expectRights checks that pods run as the image's user, with just the given capabilities.
func (s *shop) expectRights(t *testing.T, selector string, count int, capabilities string) {
	for _, pod := range s.AwaitPods(t, selector, count) {
		p := s.Process(t, pod)
		if got, want := p.Status(t, "Uid")+" "+p.Status(t, "CapEff"), "65532 "+capabilities; got != want {
			t.Errorf("%s has the user and capabilities %s, want %s", pod.Name, got, want)
		}
	}
}

func (s *shop) expectNameserver(t *testing.T, address netip.Addr) {
	for _, n := range s.Nodes {
		text, err := n.Client.Run(cluster.Go, "resolv.conf")
		cluster.Check(t, err)
		if strings.Count(text, "nameserver") != 1 || !strings.Contains(text, "nameserver "+address.String()+"\n") {
			t.Errorf("a pod on %s has this resolv.conf:\n%s", n.Name, text)
		}
	}
}
