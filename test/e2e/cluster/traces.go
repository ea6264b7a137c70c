//go:build linux

package cluster

import (
	"strings"
	"testing"
)

// AgentTraces lists the lines of a node's links, addresses and rules that are a node agent's.
func (n *Node) AgentTraces(t testing.TB) (traces []string) {
	t.Helper()
	state, err := n.Run("", "sh", "-ec", "ip -oneline link; ip -oneline address; ip route show table all; nft list tables; iptables-save")
	Check(t, err)
	for line := range strings.Lines(state) {
		if strings.Contains(line, "169.254.20.") || strings.Contains(line, "nodelocaldns") {
			traces = append(traces, line)
		}
	}
	return traces
}
