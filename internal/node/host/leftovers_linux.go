package host

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables"
)

// removeLeftovers deletes the rules with which a node-cache has kept our addresses from conntrack, and which it leaves
// when it is killed. They would keep kube-proxy from standing in for the agent.
func (l Layout) removeLeftovers(conn *nftables.Conn, f family) error {
	isLeftover := func(comment string, names func(netip.Addr) bool) bool {
		return strings.HasPrefix(comment, "NodeLocal DNS Cache:") && slices.ContainsFunc(f.among(l.steered()), names)
	}
	chains := []*nftables.Chain{iptablesChain(f, "raw", "PREROUTING"), iptablesChain(f, "raw", "OUTPUT")}
	return errors.Join(
		deleteRules(conn, chains, func(rule *nftables.Rule) bool {
			return isLeftover(commentOf(rule), func(address netip.Addr) bool { return compares(rule, address.AsSlice()) })
		}),
		deleteFromLegacy(conn, f, "raw", func(rule []byte) bool {
			return isLeftover(f.legacy().comment(rule), func(address netip.Addr) bool { return namesAddress(rule, address) })
		}))
}
