//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/e2e/probe"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

// rate is what each node's pod asks in a second.
const rate = 1000

// TestNode follows our manifest from installation to removal, with the kubelets pointed at the node's address.
func TestNode(t *testing.T) {
	for _, proxy := range []cluster.Proxy{cluster.IPTables, cluster.NFTables} {
		t.Run(string(proxy), func(t *testing.T) {
			s := startShop(t, cluster.Options{Proxy: proxy, ClusterDNS: netip.MustParseAddr(nodeAddress)})
			s.deployAgent(t, manifests.Node{Image: firstImage})
			s.awaitAnswers(t, nodeAddress)
			t.Run("names", func(t *testing.T) {
				s.expectNameserver(t, s.ClusterDNS)
				s.expectUntracked(t, s.testNames)
			})
			t.Run("central restart with new rules", s.testCentralRestart)
			t.Run("upgrade", s.testUpgrades)
			t.Run("SIGSTOP", s.testHungAgents)
			t.Run("SIGKILL", s.testKilledAgents)
			t.Run("one address less", s.testOneAddressLess)
			t.Run("cleanup", s.testCleanup)
		})
	}
}

// lossesDuring runs the probe around f, with the rate shared among the servers. No cache can answer one query in eight.
func (s *shop) lossesDuring(t *testing.T, f func(), servers ...netip.Addr) (losses []cluster.Loss) {
	cached := probe.Target{Name: webName + ".", Address: netip.MustParseAddr(webAddress)}
	uncached := probe.Target{Name: "cname-*.example.com.", Address: netip.AddrFrom4([4]byte(upstream.Address("target.example.com.", 0)))}
	var probes []*cluster.Probe
	for _, server := range servers {
		plan := probe.Plan{Server: server.String() + ":53", Rate: rate / len(servers), Targets: append(slices.Repeat([]probe.Target{cached}, 7), uncached)}
		probes = append(probes, s.StartProbe(t, plan))
	}
	began := time.Now()
	f()
	due := int(time.Since(began).Seconds() * rate / float64(len(servers)))
	for _, p := range probes {
		for _, loss := range p.Stop(t) {
			t.Log(loss)
			if sent := loss.Fresh.Sent + loss.LongLived.Sent; sent < due*9/10 {
				t.Errorf("the probe on %s sent %d queries of %d", loss.Node, sent, due)
			}
			losses = append(losses, loss)
		}
	}
	return losses
}

func expectNoLoss(t *testing.T, losses []cluster.Loss) {
	for _, loss := range losses {
		if failed := loss.Fresh.Failed() + loss.LongLived.Failed(); failed > 0 {
			t.Errorf("%d queries failed on %s", failed, loss.Node)
		}
	}
}

// expectShortOutage holds pods to resolving again within a second, and to failing no more than that in all.
func expectShortOutage(t *testing.T, losses []cluster.Loss) {
	for _, loss := range losses {
		failed := loss.Fresh.Failed() + loss.LongLived.Failed()
		if outage := max(loss.Fresh.Outage, loss.LongLived.Outage); outage >= time.Second || failed >= loss.Rate {
			t.Errorf("%s was without DNS for %s, and %d queries failed", loss.Node, outage, failed)
		}
	}
}

func (s *shop) testCentralRestart(t *testing.T) {
	const rules = `ready
    rewrite name storefront.example.com ` + webName + `
    hosts {
        192.0.2.44 printer.example.com
        fallthrough
    }`
	corefile := s.Kubectl(t, "get", "configmap/coredns", "--namespace=kube-system", "--output=jsonpath={.data.Corefile}")
	s.Apply(t, s.Kubectl(t, "create", "configmap", "coredns", "--namespace=kube-system", "--dry-run=client", "--output=yaml",
		"--from-literal=Corefile="+strings.Replace(corefile, "ready", rules, 1)))
	expectNoLoss(t, s.lossesDuring(t, func() {
		s.Kubectl(t, "rollout", "restart", "deployment/coredns", "--namespace=kube-system")
		s.AwaitRollout(t, "deployment/coredns")
		s.AwaitPods(t, centralPods, 2)
	}, s.ClusterDNS))
	// The upstreams know both names too, by other addresses: those are what node-cache would give.
	s.expectUntracked(t, func(t *testing.T) {
		for _, n := range s.Nodes {
			cluster.Check(t, n.Client.Expect(cluster.Glibc, cluster.Host, "storefront.example.com", webAddress))
			cluster.Check(t, n.Client.Expect(cluster.Musl, cluster.Host, "printer.example.com", "192.0.2.44"))
		}
	})
}

// upgrade holds the own address and the kube-dns address to no loss, whoever serves them, until done has returned.
func (s *shop) upgrade(t *testing.T, agent manifests.Node, done func()) {
	agent.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromString("100%"))} // To save time.
	expectNoLoss(t, s.lossesDuring(t, func() {
		s.deployAgent(t, agent)
		done()
	}, s.ClusterDNS, s.KubeDNS()))
}

// testUpgrades leaves the agents with the kube-dns address too, so that what follows covers both ways of reaching them.
func (s *shop) testUpgrades(t *testing.T) {
	s.Load(t, secondImage, cluster.KeeldnsImage(t))
	agent := manifests.Node{Image: firstImage, ServiceAddresses: []netip.Addr{s.KubeDNS()}}
	t.Run("one more address", func(t *testing.T) { s.upgrade(t, agent, func() {}) })
	agent.Image = secondImage
	t.Run("new image", func(t *testing.T) { s.upgrade(t, agent, func() {}) })
}

func (s *shop) testOneAddressLess(t *testing.T) {
	s.upgrade(t, manifests.Node{Image: secondImage}, func() {
		s.Eventually(t, func() error {
			for _, n := range s.Nodes {
				if traces := strings.Join(n.AgentTraces(t), ""); strings.Contains(traces, s.KubeDNS().String()+"/32") {
					return fmt.Errorf("left on %s:\n%s", n.Name, traces)
				}
			}
			return nil
		})
	})
}

func signalAll(t *testing.T, agents []cluster.Process, signal syscall.Signal) {
	for _, agent := range agents {
		agent.Signal(t, signal)
	}
}

// resolveEverywhere asks over UDP, and for the large answer over TCP.
func (s *shop) resolveEverywhere(t *testing.T) {
	for _, n := range s.Nodes {
		cluster.Check(t, n.Client.Expect(cluster.Glibc, cluster.Host, "many.shop", s.many...))
	}
}

// awaitAgents waits until no query falls back on the central replicas.
func (s *shop) awaitAgents(t *testing.T) {
	s.Eventually(t, func() error {
		if added := s.trackedDuring(t, s.resolveEverywhere); added != nil {
			return fmt.Errorf("the agents have not taken over again: %v", added)
		}
		return nil
	})
}

func (s *shop) testHungAgents(t *testing.T) {
	agents := s.agents(t)
	expectShortOutage(t, s.lossesDuring(t, func() {
		signalAll(t, agents, syscall.SIGSTOP)
		time.Sleep(2 * time.Second)
		if s.trackedDuring(t, s.resolveEverywhere) == nil {
			t.Error("no query went to the central replicas")
		}
	}, s.ClusterDNS, s.KubeDNS()))
	signalAll(t, agents, syscall.SIGCONT)
	s.awaitAgents(t)
}

func (s *shop) testKilledAgents(t *testing.T) {
	agents := s.agents(t)
	expectShortOutage(t, s.lossesDuring(t, func() {
		signalAll(t, agents, syscall.SIGKILL)
		s.Eventually(t, func() error {
			pods, err := s.Pods(agentPods)
			for _, pod := range pods {
				if status := pod.Status.ContainerStatuses[0]; status.RestartCount == 0 || !status.Ready {
					return fmt.Errorf("%s is not back", pod.Name)
				}
			}
			return err
		})
		time.Sleep(time.Second) // The return from the fall-back has to be covered too.
	}, s.ClusterDNS, s.KubeDNS()))
	s.awaitAgents(t)
}

func (s *shop) testCleanup(t *testing.T) {
	s.Kubectl(t, "delete", "daemonset/node-local-dns", "--namespace=kube-system")
	s.AwaitPods(t, agentPods, 0)
	s.resolveEverywhere(t) // With the agents gone, their rules still send queries on.
	for _, n := range s.Nodes {
		if n.AgentTraces(t) == nil {
			t.Errorf("there is nothing to clean up on %s", n.Name)
		}
	}
	s.Apply(t, rendered(t, manifests.Node{Image: firstImage}.CleanupYAML))
	s.AwaitRollout(t, "daemonset/node-local-dns-cleanup")
	s.expectNoAgentTraces(t)
}
