// Package autopath walks a client's search path on its behalf.
package autopath

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

type stage struct {
	zones     dnsname.Zones
	source    plugin.SearchPathSource
	next      pipeline.Handler
	successes *metrics.Counters
}

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	if !s.zones.Contain(q.Name) {
		return s.next.Serve(q)
	}
	path := s.source.SearchPath(q)
	if len(path) == 0 || q.Name == path[0] || !dnsname.Under(q.Name, path[0]) {
		return s.next.Serve(q)
	}
	asked := q.Name
	a := s.walk(q, path)
	q.Name = asked
	return a
}

// walk tries the short name in each domain, and then as it is. If it is found nowhere, the first answer stands.
func (s *stage) walk(q *pipeline.Query, path []string) *pipeline.Answer {
	var first *pipeline.Answer
	asked, short, repeatable := q.Name, dnsname.Relative(q.Name, path[0]), true
	for i := range len(path) + 1 {
		if i == len(path) {
			q.Name = short + "."
		} else if i > 0 {
			q.Name = dnsname.Join(short, path[i])
		}
		if i > 0 && tooLong(q.Name) {
			continue
		}
		a := s.next.Serve(q)
		repeatable = repeatable && a.Repeatable
		if a.Err != nil || a.Drop {
			return a
		}
		if exists(a) {
			addAlias(a, asked)
			a.Repeatable = repeatable
			q.Count(s.successes.With(q.Site.Server))
			return a
		}
		if i == 0 {
			first = a
		}
	}
	first.Repeatable = repeatable
	return first
}

func tooLong(name string) bool {
	const longest = 255 // Packed, a name takes one byte more than its text, or less if that has escapes.
	if len(name) < longest {
		return false
	}
	_, err := dnsname.ParseZone(name)
	return err != nil
}

// exists reports whether an answer ends the search. A failure for which no directive signs does not.
func exists(a *pipeline.Answer) bool {
	return a.Rcode != dns.RcodeNameError && (a.Rcode == dns.RcodeSuccess || a.Plugin != "")
}

// addAlias leads from the name asked to the records found. It takes on their TTL, so it may count down with them.
func addAlias(a *pipeline.Answer, asked string) {
	if len(a.Answer) == 0 || strings.EqualFold(a.Answer[0].Header().Name, asked) {
		return
	}
	found := a.Answer[0].Header()
	alias := &dns.CNAME{Hdr: pipeline.Header(asked, dns.TypeCNAME, found.Ttl), Target: found.Name}
	a.Answer, a.AuthenticatedData = append([]dns.RR{alias}, a.Answer...), false
}
