package acl

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// action is what becomes of a query.
type action uint8

const (
	undecided action = iota
	allow
	block
	filter
	drop
)

// policy is a line in the block of an acl.
type policy struct {
	line     *corefile.Args
	action   action
	types    []uint16 // Nil for all.
	networks []netip.Prefix
	// decides says that it is the first to match some query.
	decides bool
}

func (p *policy) covers(qtype uint16) bool { return p.types == nil || slices.Contains(p.types, qtype) }

// list is the policies of one acl, worked out for every type and address.
type list struct {
	policies   []*policy
	byType     map[uint16]*table
	otherTypes *table
}

func newList(policies []*policy) *list {
	l := &list{policies, map[uint16]*table{}, newTable(policies, func(p *policy) bool { return p.types == nil })}
	for _, naming := range policies {
		for _, qtype := range naming.types {
			if l.byType[qtype] == nil {
				l.byType[qtype] = newTable(policies, func(p *policy) bool { return p.covers(qtype) })
			}
		}
	}
	return l
}

// decide limits the reuse of the answer to the clients that get the same action.
func (l *list) decide(q *pipeline.Query) action {
	t := cmp.Or(l.byType[q.Type], l.otherTypes)
	address := q.Peer().Remote.Addr()
	verdict := t.find(address)
	if q.Traced() {
		l.explain(q, address)
	}
	if len(t.family(address)) > 1 { // Replies are kept apart by family anyway.
		q.Reuse.While(t.gives[verdict])
	}
	return verdict
}

// table divides all addresses into runs with one action each, so that any number of networks takes one binary search.
type table struct {
	v4, v6 []run
	gives  [drop + 1]pipeline.Condition
}

// run lasts until the next one starts.
type run struct {
	start  netip.Addr
	action action
}

func (t *table) family(address netip.Addr) []run {
	if address.Is4() {
		return t.v4
	}
	return t.v6
}

func (t *table) find(address netip.Addr) action {
	runs := t.family(address)
	at, exact := slices.BinarySearchFunc(runs, address, func(r run, address netip.Addr) int { return r.start.Compare(address) })
	if !exact {
		at--
	}
	return runs[at].action
}

// claim is a network of the policy at some position. One past the last policy stands for none.
type claim struct {
	network  netip.Prefix
	position int
}

func everywhere() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0), netip.PrefixFrom(netip.IPv6Unspecified(), 0)}
}

func newTable(policies []*policy, applies func(*policy) bool) *table {
	var claims []claim
	for _, network := range everywhere() {
		claims = append(claims, claim{network, len(policies)})
	}
	for position, p := range policies {
		if applies(p) {
			for _, network := range p.networks {
				claims = append(claims, claim{network, position})
			}
		}
	}
	t := new(table)
	for _, b := range boundaries(claims) {
		next, runs := run{start: b.start}, &t.v6
		if b.position < len(policies) {
			next.action, policies[b.position].decides = policies[b.position].action, true
		}
		if b.start.Is4() {
			runs = &t.v4
		}
		if len(*runs) == 0 || (*runs)[len(*runs)-1].action != next.action {
			*runs = append(*runs, next)
		}
	}
	for verdict := range t.gives {
		t.gives[verdict] = func(c *pipeline.Client) bool { return t.find(c.Remote.Addr()) == action(verdict) }
	}
	return t
}

// boundary is an address from which on the policy at some position is the first to match.
type boundary struct {
	start    netip.Addr
	position int
}

// boundaries sweeps over the claims, which must include both families whole. Networks nest or are apart, so those
// that hold the address reached form a stack.
func boundaries(claims []claim) (found []boundary) {
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(a.network.Addr().Compare(b.network.Addr()), a.network.Bits()-b.network.Bits())
	})
	mark := func(start netip.Addr, position int) {
		if len(found) > 0 && found[len(found)-1].start == start {
			found = found[:len(found)-1]
		}
		found = append(found, boundary{start, position})
	}
	var open []claim
	closeUpTo := func(address netip.Addr) {
		for len(open) > 0 && !open[len(open)-1].network.Contains(address) {
			after := lastAddress(open[len(open)-1].network).Next()
			if open = open[:len(open)-1]; after.IsValid() {
				mark(after, open[len(open)-1].position)
			}
		}
	}
	for _, c := range claims {
		if closeUpTo(c.network.Addr()); len(open) > 0 {
			c.position = min(c.position, open[len(open)-1].position)
		}
		open = append(open, c)
		mark(c.network.Addr(), c.position)
	}
	closeUpTo(netip.Addr{})
	return found
}

func lastAddress(network netip.Prefix) netip.Addr {
	bytes := network.Addr().AsSlice()
	for bit := network.Bits(); bit < 8*len(bytes); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last
}
