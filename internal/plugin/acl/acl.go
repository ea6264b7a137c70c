// Package acl turns queries away by their source, type and zone.
package acl

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// listing is a list under one of its zones.
type listing struct {
	*list
	position int // Among the block's acl directives.
	zone     string
}

type stage struct {
	lists   map[string][]listing // By zone.
	next    pipeline.Handler
	allowed *metrics.Counters
	denied  map[action]*metrics.Counters
}

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	verdict, zone := s.decide(q)
	if verdict == allow {
		q.Count(s.allowed.With(q.Site.Server, q.Site.View))
		return s.next.Serve(q)
	}
	q.Count(s.denied[verdict].With(q.Site.Server, zone, q.Site.View))
	a := q.Answer("acl")
	a.Repeatable, a.Drop = true, verdict == drop
	reason := dns.ExtendedErrorCodeFiltered
	if verdict != filter {
		a.Rcode, reason = dns.RcodeRefused, dns.ExtendedErrorCodeBlocked
	}
	a.Options = []dns.EDNS0{&dns.EDNS0_EDE{InfoCode: reason}}
	return a
}

// decide asks the lists that cover the name, in the order of the Corefile.
func (s *stage) decide(q *pipeline.Query) (verdict action, zone string) {
	covering := make([]listing, 0, 4)
	for zone := q.Name; ; zone = dnsname.Parent(zone) {
		if covering = append(covering, s.lists[zone]...); zone == "." {
			break
		}
	}
	slices.SortStableFunc(covering, func(a, b listing) int { return a.position - b.position })
	for _, l := range covering {
		if verdict := l.decide(q); verdict != undecided {
			return verdict, l.zone
		}
	}
	return allow, ""
}
