package host

import (
	"net/netip"
	"slices"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/wire"
)

// The sets, whose elements all expire.
const (
	leased   = "leased"   // Addresses at which the agent answers.
	draining = "draining" // Addresses at which it still serves its TCP connections.
	withheld = "withheld" // Addresses at which an agent listens that cannot resolve yet.
	fallback = "fallback" // TCP connections that began with the fall-back, and must stay with it.
)

// afterLease is how long TCP connections stay with an agent that has lost its lease. It lets a client ask that has only
// just connected, and still takes everyone from a hung agent within a second.
const afterLease = 300 * time.Millisecond

// The chains.
const (
	prerouting  = "prerouting"
	output      = "output"
	postrouting = "postrouting"
	input       = "input"
	query       = "query"    // Decides between the next two.
	toAgent     = "to-agent" // Past conntrack, and so past kube-proxy.
	toCentral   = "to-central"
)

// ruleset is the table for one family.
type ruleset struct {
	table  *nftables.Table
	sets   []set
	chains []chain
	rules  []rule
	born   time.Time
}

type set struct {
	name    string
	key     nftables.SetDatatype
	timeout time.Duration
}

// chain has only a name unless it is on a hook.
type chain struct {
	name     string
	kind     nftables.ChainType
	hook     uint32
	priority int32
}

type rule struct {
	chain       string
	expressions phrase
}

func (l Layout) table(f family) *nftables.Table {
	return &nftables.Table{Family: f.TableFamily, Name: "keeldns-" + l.Link}
}

func (l Layout) ruleset(f family) *ruleset {
	// Queries are steered before conntrack and the raw table see them. Replies are mended after kube-proxy's NAT is undone.
	const early, late = -310, 300
	r := &ruleset{
		table: l.table(f),
		born:  l.Born,
		sets: []set{
			{leased, f.address, Lease},
			{withheld, f.address, Lease},
			{draining, f.address, 3 * time.Second},
			{fallback, nftables.MustConcatSetType(f.address, nftables.TypeInetService, f.address), 30 * time.Second}, // Longer than servers let them idle.
		},
		chains: []chain{
			{prerouting, nftables.ChainTypeFilter, unix.NF_INET_PRE_ROUTING, early},
			{output, nftables.ChainTypeRoute, unix.NF_INET_LOCAL_OUT, early},
			{postrouting, nftables.ChainTypeFilter, unix.NF_INET_POST_ROUTING, late},
			{input, nftables.ChainTypeFilter, unix.NF_INET_LOCAL_IN, late},
			{name: query}, {name: toAgent}, {name: toCentral},
		},
	}
	r.add(prerouting, fromLoopbackLink(), accept()) // The output chain has seen it.
	for _, address := range f.among(l.steered()) {  // Most packets are replies to pods, which need none of the other rules.
		r.add(output, f.source.isAddress(address), f.destination.isNot(address), l.reply(udp()), accept())
	}
	for _, address := range f.among(l.steered()) {
		l.catch(r, f, address)
	}
	l.steer(r, f)
	l.fallBack(r, f)
	return r
}

// catch picks out the packets to and from one address.
func (l Layout) catch(r *ruleset, f family, address netip.Addr) {
	to, from := f.destination.isAddress(address), f.source.isAddress(address)
	const udpHeader = 8
	beat := slices.Concat(to, from, udp().match(), datagramSize().is(udpHeader+wire.HeaderSize))
	r.add(output, beat, destinationPort().is(l.Port), goTo(toAgent))
	r.add(output, to, from, udp().match(), destinationPort().is(l.Port), messageID().is(TrialID), goTo(toAgent))
	r.add(output, beat, sourcePort().is(l.ListenPort), messageID().is(RenewID), renew(f.source.load(), leased),
		renewFor(Lease+afterLease, f.source.load(), draining))
	r.add(output, beat, sourcePort().is(l.ListenPort), messageID().is(DrainID), renew(f.source.load(), draining))
	r.add(output, beat, sourcePort().is(l.ListenPort), messageID().is(WithholdID), renew(f.source.load(), withheld))
	for _, p := range protocols() {
		r.add(prerouting, to, p.match(), destinationPort().is(l.Port), goTo(query))
		r.add(output, to, p.match(), destinationPort().is(l.Port), goTo(query))
		r.add(output, from, l.reply(p))
	}
	r.add(output, to, tcp().match(), destinationPort().is(l.HealthPort), untrack())
	r.add(output, from, tcp().match(), sourcePort().is(l.HealthPort), untrack())
}

// reply takes the agent's replies past conntrack, from the port that was asked.
func (l Layout) reply(p protocol) phrase {
	return slices.Concat(p.match(), sourcePort().is(l.ListenPort), untrack(), l.ifMoved(sourcePort().set(number(l.Port))))
}

func (l Layout) ifMoved(p phrase) phrase {
	if l.ListenPort == l.Port {
		return nil
	}
	return p
}

// steer chooses who gets a query. A TCP connection stays with whoever got its first segment, unless that has died.
func (l Layout) steer(r *ruleset, f family) {
	own := l.Own(f.is4())
	if own.IsLinkLocalUnicast() && len(f.among(l.Fallbacks)) == 0 { // Nobody else would answer.
		r.add(query, f.destination.isAddress(own), goTo(toAgent))
	}
	r.add(query, opensConnection(true), in(f.destination.load(), leased), forget(f.connection(), fallback))
	r.add(query, tcp().match(), in(f.connection(), fallback), goTo(toCentral))
	r.add(query, opensConnection(true), in(f.destination.load(), withheld), goTo(toCentral))
	r.add(query, udp().match(), in(f.destination.load(), withheld), goTo(toCentral))
	r.add(query, in(f.destination.load(), leased), goTo(toAgent))
	r.add(query, opensConnection(false), in(f.destination.load(), draining), goTo(toAgent))
	r.add(query, goTo(toCentral))

	r.add(toAgent, untrack(), l.ifMoved(destinationPort().set(number(l.ListenPort))))
	r.add(toCentral, tcp().match(), renew(f.connection(), fallback))
}

// fallBack readdresses queries to a Service, and kube-proxy does the rest, as it does unaided for a Service's address.
// It cannot be DNAT, since a packet gets only one of those.
func (l Layout) fallBack(r *ruleset, f family) {
	own := l.Own(f.is4())
	for _, service := range f.among(l.Fallbacks) {
		r.add(toCentral, f.destination.isAddress(own), f.destination.set(service.AsSlice()))
		for _, p := range protocols() {
			for _, chain := range []string{postrouting, input} {
				r.add(chain, f.source.isAddress(service), p.match(), sourcePort().is(l.Port), f.source.set(own.AsSlice()))
			}
		}
	}
}

func (r *ruleset) add(chain string, phrases ...phrase) {
	r.rules = append(r.rules, rule{chain, slices.Concat(phrases...)})
}
