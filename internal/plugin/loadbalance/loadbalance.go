// Package loadbalance varies the order of the addresses in answers.
//
// It shuffles an answer once and marks its addresses, which then take turns in each replay. Only an answer whose
// order must vary in some other way is made afresh each time.
package loadbalance

import (
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/wire"
)

type stage struct {
	preferred []netip.Prefix
	weights   *plugin.Live[weights] // Nil for round_robin.
	next      pipeline.Handler
}

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	a := s.next.Serve(q)
	if a.Rcode != dns.RcodeSuccess || q.Type == dns.TypeAXFR || q.Type == dns.TypeIXFR {
		return a
	}
	for i, section := range [...][]dns.RR{a.Answer, a.Ns, a.Extra} {
		if len(section) < 2 {
			continue
		}
		leaders, even := s.balance(q, section)
		addresses := section[leaders.From:leaders.To]
		if i == 0 && even && len(addresses) > 1 && isOneSet(addresses) {
			a.Rotate = leaders
		} else if !even || hasRivals(addresses) {
			a.Repeatable = false
		}
	}
	return a
}

// balance orders a section. It returns the addresses that compete for the first place among them, and whether an even
// chance for each is all that the policy wants.
func (s *stage) balance(q *pipeline.Query, section []dns.RR) (leaders wire.Span, even bool) {
	weighs := s.weights != nil && (q.Type == dns.TypeA || q.Type == dns.TypeAAAA || q.Type == dns.TypeSRV)
	if s.weights != nil && !weighs && len(s.preferred) == 0 {
		return leaders, true
	}
	if !slices.IsSortedFunc(section, s.byPlace) {
		slices.SortStableFunc(section, s.byPlace)
	}
	leaders, even = s.span(section, addressPlace), true
	addresses := section[leaders.From:leaders.To]
	if s.weights == nil {
		mail := s.span(section, mailPlace)
		shuffle(addresses)
		shuffle(section[mail.From:mail.To])
		even = mail.To-mail.From < 2
	}
	if len(s.preferred) > 0 && len(addresses) > 1 {
		slices.SortStableFunc(addresses, func(a, b dns.RR) int { return s.rank(a) - s.rank(b) })
		best := s.rank(addresses[0])
		if worse := slices.IndexFunc(addresses, func(rr dns.RR) bool { return s.rank(rr) != best }); worse >= 0 {
			addresses, leaders.To = addresses[:worse], leaders.From+worse
		}
	}
	if weighs && len(addresses) > 1 {
		even = draw(addresses, s.weights.Load(q))
	}
	return leaders, even
}

// place is where a kind of record goes in its section.
type place int

const (
	aliasPlace place = iota
	otherPlace
	addressPlace
	mailPlace
	lastPlace
)

func (s *stage) place(rr dns.RR) place {
	switch rr.Header().Rrtype {
	case dns.TypeCNAME:
		return aliasPlace
	case dns.TypeA, dns.TypeAAAA:
		return addressPlace
	case dns.TypeMX:
		return mailPlace
	}
	if len(s.preferred) > 0 {
		return lastPlace // As in CoreDNS.
	}
	return otherPlace
}

func (s *stage) byPlace(a, b dns.RR) int { return int(s.place(a) - s.place(b)) }

// span finds the records of one place in an ordered section.
func (s *stage) span(section []dns.RR, p place) wire.Span {
	compare := func(rr dns.RR, p place) int { return int(s.place(rr) - p) }
	from, _ := slices.BinarySearchFunc(section, p, compare)
	to, _ := slices.BinarySearchFunc(section, p+1, compare)
	return wire.Span{From: from, To: to}
}

// rank is the position of the first preferred network that holds an address.
func (s *stage) rank(rr dns.RR) int {
	address, _ := pipeline.AddressOf(rr)
	for i, network := range s.preferred {
		if network.Contains(address) {
			return i
		}
	}
	return len(s.preferred)
}

func shuffle(records []dns.RR) {
	rand.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
}

// draw moves an address to the front, by its weight, and reports whether all had the same chance.
func draw(addresses []dns.RR, w weights) (even bool) {
	total, chosen, first := 0, 0, w.of(addresses[0])
	even = true
	for i, rr := range addresses {
		weight := w.of(rr)
		if total += weight; rand.IntN(total) < weight {
			chosen = i
		}
		even = even && weight == first
	}
	addresses[0], addresses[chosen] = addresses[chosen], addresses[0]
	return even
}

type recordSet struct {
	owner  string
	rrtype uint16
}

func setOf(rr dns.RR) recordSet { return recordSet{rr.Header().Name, rr.Header().Rrtype} }

func isOneSet(records []dns.RR) bool {
	first := setOf(records[0])
	return !slices.ContainsFunc(records[1:], func(rr dns.RR) bool { return setOf(rr) != first })
}

// hasRivals reports whether any two records are of one set. Order means nothing to a client otherwise.
func hasRivals(records []dns.RR) bool {
	seen := map[recordSet]bool{}
	for _, rr := range records {
		if seen[setOf(rr)] {
			return true
		}
		seen[setOf(rr)] = true
	}
	return false
}
