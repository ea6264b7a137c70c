//go:build e2e && linux

package e2e

import (
	"net/netip"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

// BenchmarkGetaddrinfo times one look-up after another in a pod, search path and both families included.
func BenchmarkGetaddrinfo(b *testing.B) {
	s := startShop(b, cluster.Options{})
	agent := manifests.Node{Image: firstImage, ServiceAddresses: []netip.Addr{s.KubeDNS()}}
	b.Run("central", s.timeLookups)
	s.deployAgent(b, agent)
	b.Run("node", s.timeLookups)
	agent.KernelCache = []string{"veth*"}
	s.deployAgent(b, agent)
	b.Run("kernel-cache", s.timeLookups)
}

func (s *shop) timeLookups(b *testing.B) {
	for _, resolver := range []cluster.Resolver{cluster.Glibc, cluster.Musl} {
		for _, name := range []string{"web.shop", "www.example.com"} {
			b.Run(string(resolver)+"/"+name, func(b *testing.B) {
				out, err := s.Nodes[0].Client.Run(resolver, "time", name, strconv.Itoa(b.N))
				cluster.Check(b, err)
				took, err := time.ParseDuration(strings.TrimSpace(out))
				cluster.Check(b, err)
				b.ReportMetric(float64(took)/float64(b.N), "ns/op") // Without the time that kubectl takes.
			})
		}
	}
}

// BenchmarkNodeCache floods the agent, and the coredns on PATH, from a pod. Both have node-cache's Corefile.
func BenchmarkNodeCache(b *testing.B) {
	s := startShop(b, cluster.Options{})
	s.addNodeCache(b)
	n := s.Nodes[0]
	servers := []struct {
		name, address string
		process       cluster.Process
	}{{"keeldns", nodeAddress, s.agents(b)[0]}, {"coredns", peerAddress, s.addPeer(b, n)}}
	for _, load := range []struct{ about, name string }{{"hits", webName + "."}, {"misses", "*.example.com."}} {
		for _, server := range servers {
			b.Run(load.about+"/"+server.name, func(b *testing.B) {
				before := server.process.CPUSeconds(b)
				_, err := n.Client.Run(cluster.Go, "flood", server.address+":53", load.name, strconv.Itoa(b.N))
				cluster.Check(b, err)
				b.ReportMetric(float64(b.N)/(server.process.CPUSeconds(b)-before), "answers/cpu-s")
				b.StopTimer()
				time.Sleep(3 * time.Second) // What counts is the memory that a flood leaves.
				for field, unit := range map[string]string{"VmHWM": "peak-MiB", "VmRSS": "resident-MiB", "RssAnon": "anonymous-MiB"} {
					kib, err := strconv.ParseFloat(server.process.Status(b, field), 64)
					cluster.Check(b, err)
					b.ReportMetric(kib/1024, unit)
				}
			})
		}
	}
}

const peerAddress = "169.254.20.11"

// addPeer runs CoreDNS at an address beside the agent's, and spares it connection tracking as node-cache does.
func (s *shop) addPeer(b *testing.B, n *cluster.Node) cluster.Process {
	cluster.Check(b, n.IP("address add "+peerAddress+" dev lo"))
	for _, rule := range []string{"PREROUTING --destination", "OUTPUT --source"} {
		_, err := n.Run("", strings.Fields("iptables --table raw --append "+rule+" "+peerAddress+" --jump NOTRACK")...)
		cluster.Check(b, err)
	}
	central := s.Kubectl(b, "get", "service/kube-dns-upstream", "--namespace=kube-system", "--output=jsonpath={.spec.clusterIP}")
	corefile := strings.NewReplacer(
		"__PILLAR__LOCAL__DNS__", peerAddress, nodeAddress, peerAddress, "__PILLAR__DNS__SERVER__", "", ":9253", ":9254",
		"__PILLAR__CLUSTER__DNS__", central, "__PILLAR__UPSTREAM__SERVERS__", "/etc/resolv.conf").Replace(nodeCacheCorefile)
	cluster.Check(b, os.WriteFile(n.Path("/run/Corefile"), []byte(corefile), 0o644))
	cluster.Check(b, s.Daemon(n.Box, "coredns", "-conf=/run/Corefile", "-pidfile=/run/coredns.pid"))
	s.awaitAnswer(b, n, peerAddress, webName)
	return n.Process(b, "/run/coredns.pid")
}
