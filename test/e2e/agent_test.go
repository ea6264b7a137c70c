//go:build e2e && linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

const (
	agentPods   = "k8s-app=node-local-dns"
	nodeAddress = "169.254.20.10"
	// The same image under two names, for an upgrade.
	firstImage  = cluster.Registry + "/keeldns:1"
	secondImage = cluster.Registry + "/keeldns:2"
)

func rendered(t testing.TB, render func() ([]byte, error)) string {
	manifest, err := render()
	cluster.Check(t, err)
	return string(manifest)
}

// deployAgent installs or upgrades our manifest, and returns once only its pods are left.
func (s *shop) deployAgent(t testing.TB, agent manifests.Node) {
	s.Apply(t, rendered(t, agent.YAML))
	s.AwaitRollout(t, "daemonset/node-local-dns")
	s.AwaitPods(t, agentPods, len(s.Nodes))
}

// agents gives the agents' processes, in the order of the nodes.
func (s *shop) agents(t testing.TB) (agents []cluster.Process) {
	for _, pod := range s.AwaitPods(t, agentPods, len(s.Nodes)) {
		agents = append(agents, s.Process(t, pod))
	}
	slices.SortFunc(agents, func(a, b cluster.Process) int { return strings.Compare(a.Node.Name, b.Node.Name) })
	return agents
}

// trackedQueries lists the conntrack entries, on all nodes, of queries from the clients.
func (s *shop) trackedQueries(t *testing.T) map[string]bool {
	entries := map[string]bool{}
	for _, n := range s.Nodes {
		cluster.Check(t, n.OnNetwork(func() error {
			flows, err := netlink.ConntrackTableList(netlink.ConntrackTable, netlink.FAMILY_V4)
			for _, flow := range flows {
				if f := flow.Forward; f.SrcIP.String() == n.Client.Address && f.DstPort == 53 {
					entries[fmt.Sprintf("protocol %d from %s:%d to %s", f.Protocol, f.SrcIP, f.SrcPort, f.DstIP)] = true
				}
			}
			return err
		}))
	}
	return entries
}

// trackedDuring lists the entries that are new after f.
func (s *shop) trackedDuring(t *testing.T, f func(*testing.T)) (added []string) {
	before := s.trackedQueries(t)
	f(t)
	for entry := range s.trackedQueries(t) {
		if !before[entry] {
			added = append(added, entry)
		}
	}
	return added
}

// expectUntracked also shows that the agents answered, since a query that goes to a Service is always tracked.
func (s *shop) expectUntracked(t *testing.T, ask func(*testing.T)) {
	if added := s.trackedDuring(t, ask); len(added) > 0 {
		t.Errorf("queries to the node made %d conntrack entries, such as %s", len(added), added[0])
	}
}

func (s *shop) expectNoAgentTraces(t *testing.T) {
	for _, n := range s.Nodes {
		if traces := n.AgentTraces(t); traces != nil {
			t.Errorf("left on %s:\n%s", n.Name, strings.Join(traces, ""))
		}
	}
}
