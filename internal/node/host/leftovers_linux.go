package host

import (
	"bytes"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
)

// removeLeftovers deletes the rules with which a node-cache has kept our addresses from conntrack, and which it leaves
// when it is killed. They would keep kube-proxy from standing in for the agent.
func (l Layout) removeLeftovers(conn *nftables.Conn, f family) error {
	namesOurs := func(e expr.Any) bool {
		compare, ok := e.(*expr.Cmp)
		for _, address := range l.Addresses {
			if ok && bytes.Equal(compare.Data, address.AsSlice()) {
				return true
			}
		}
		return false
	}
	return deleteFromIPTables(conn, f, "raw", []string{"PREROUTING", "OUTPUT"}, func(rule *nftables.Rule) bool {
		return strings.HasPrefix(commentOf(rule), "NodeLocal DNS Cache:") && slices.ContainsFunc(rule.Exprs, namesOurs)
	})
}
