// Package peer reads the addresses at the two ends of a query in a way that keeps its answer replayable: each
// function limits reuse to the clients for which it would return the same.
package peer

import (
	"net/netip"

	"github.com/keeldns/keeldns/internal/pipeline"
)

// Address returns the client's address.
func Address(q *pipeline.Query) netip.Addr {
	address := q.Peer().Remote.Addr()
	q.Reuse.While(func(c *pipeline.Client) bool { return c.Remote.Addr() == address })
	return address.WithZone("")
}

// Network returns the client's network, whose size is given for each family.
func Network(q *pipeline.Query, bits4, bits6 int) netip.Prefix {
	bits := bits4
	if q.IPv6() {
		bits = bits6
	}
	network := netip.PrefixFrom(q.Peer().Remote.Addr(), bits).Masked()
	q.Reuse.While(func(c *pipeline.Client) bool { return network.Contains(c.Remote.Addr().WithZone("")) })
	return network
}

// Server returns the address and port that the client asked at.
func Server(q *pipeline.Query) netip.AddrPort {
	local := q.Peer().Local
	q.Reuse.While(func(c *pipeline.Client) bool { return c.Local == local })
	return netip.AddrPortFrom(local.Addr().WithZone(""), local.Port())
}
