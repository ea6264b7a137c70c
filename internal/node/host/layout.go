// Package host owns what the node agent puts on a machine: a link with its addresses, and the rules that steer queries
// to the agent while it answers and to the central replicas while it does not.
package host

import (
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// The rules send queries to an address only while it holds a lease, which the agent earns by answering heartbeats: bare
// DNS headers over UDP, from that address to itself. Renewing over netlink instead would change the ruleset's
// generation several times a second, and kube-proxy's iptables-restore starts over whenever that happens.
const (
	// Lease is short enough for pods to be served again within a second of the agent's death.
	Lease = 700 * time.Millisecond
	// RenewID, in the reply to a heartbeat, renews the address's lease.
	RenewID = 0x6b01
	// DrainID keeps open TCP connections with the agent for a while after the lease has ended.
	DrainID = 0x6b02
	// TrialID takes a whole query, from an address to itself, to the agent whatever the lease says.
	TrialID = 0x6b03
	// WithholdID, in the reply to a heartbeat, sends new queries to the central replicas for the length of a lease,
	// whoever holds one.
	WithholdID = 0x6b04
)

// Layout is what should be on the machine.
type Layout struct {
	// Link is the name of the link that holds the addresses. The rules are named after it.
	Link      string
	Addresses []netip.Addr
	// Retiring are a predecessor's other addresses. They keep their rules, so that it can serve them to its end.
	Retiring []netip.Addr
	// Fallbacks are the Service addresses that stand in for the agent, one for each family at most.
	Fallbacks []netip.Addr
	// Port is what clients ask, and ListenPort what the agent has bound. They differ if another program holds Port.
	Port, ListenPort uint16
	HealthPort       uint16
	// Born is when the agent started. Of two agents, the rules of the younger stand.
	Born time.Time
}

func (l Layout) steered() []netip.Addr { return slices.Concat(l.Addresses, l.Retiring) }

// Blocked is the error for a firewall that would drop pods' queries, and that the agent cannot open.
type Blocked struct {
	Table string
	Port  uint16
}

func (b *Blocked) Error() string {
	return fmt.Sprintf("the firewall's table %s drops by default and is locked, so the agent leaves the queries to the central replicas; "+
		"accept port %d there over UDP and TCP, or give firewalld NftablesTableOwner=no", b.Table, b.Port)
}

// Own returns the address of a family that is the node's own, as opposed to a Service's, for which kube-proxy has
// rules. That is the link-local one, or else the first.
func (l Layout) Own(is4 bool) (own netip.Addr) {
	for _, address := range slices.Backward(l.Addresses) {
		if address.Is4() == is4 && (address.IsLinkLocalUnicast() || !own.IsLinkLocalUnicast()) {
			own = address
		}
	}
	return own
}
