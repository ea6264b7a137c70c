// Package template answers with records that are rendered from the query.
package template

import (
	"errors"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/expression"
	"github.com/keeldns/keeldns/internal/expression/namepattern"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/zone/alias"
)

// template is one use of the directive.
type template struct {
	line         pipeline.Rule
	class, qtype uint16
	zones, fall  dnsname.Zones
	// patterns is empty to match every name.
	patterns    []*namepattern.Regexp
	expressions expression.Set

	rcode                         int
	answer, authority, additional []*record
	extendedError                 *dns.EDNS0_EDE
}

type stage struct {
	templates                              []*template
	next                                   pipeline.Handler
	matches, renderFailures, parseFailures *metrics.Counters
}

// errNoMatch is for a query that a template neither matches nor lets through.
var errNoMatch = errors.New("no match")

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	var a *pipeline.Answer
	switch t, d, err := s.find(q, q.Traced()); {
	case errors.Is(err, errNoMatch):
		a = serverFailure(q, nil)
	case err != nil:
		a = serverFailure(q, err)
	case t == nil:
		a = s.next.Serve(q)
	default:
		q.Count(s.matches.With(q.Site.Server, d.Zone, q.Site.View, d.Class, d.Type))
		if a, err = t.respond(q, d); err != nil {
			a = s.fail(q, d, err)
		}
	}
	// musl gives up on a name when either family is denied, although the other has an address.
	if a.Rcode == dns.RcodeNameError && s.givesOtherFamily(q) {
		a.Rcode, a.Answer, a.AuthenticatedData = dns.RcodeSuccess, nil, false
	}
	return a
}

func serverFailure(q *pipeline.Query, err error) *pipeline.Answer {
	a := q.Fail(dns.RcodeServerFailure, err)
	a.Repeatable = err == nil
	return a
}

func (s *stage) fail(q *pipeline.Query, d *data, err error) *pipeline.Answer {
	if failure, ok := errors.AsType[*recordError](err); ok {
		counters := s.renderFailures
		if failure.rendered {
			counters = s.parseFailures
		}
		q.Count(counters.With(q.Site.Server, d.Zone, q.Site.View, d.Class, d.Type, failure.record.section, failure.record.source))
	}
	return serverFailure(q, err)
}

// find returns the template that answers, or nil to pass the query on.
func (s *stage) find(q *pipeline.Query, explained bool) (*template, *data, error) {
	var name string
	for _, t := range s.templates {
		if !fits(t.qtype, q.Type) || !fits(t.class, q.Class) {
			continue
		}
		zone := t.zones.Match(q.Name)
		if zone == "" {
			continue
		}
		if name == "" {
			name = inert(q.Name)
		}
		d, err := t.match(q, name, zone)
		if explained {
			t.explain(q, d != nil)
		}
		if d != nil || err != nil {
			return t, d, err
		}
		if !t.fall.Contain(q.Name) {
			return nil, nil, errNoMatch
		}
	}
	return nil, nil, nil
}

// wildcard is both the type ANY and the class ANY.
const wildcard = dns.TypeANY

func fits(given, asked uint16) bool { return given == asked || given == wildcard || asked == wildcard }

// match returns nil if the template does not match.
func (t *template) match(q *pipeline.Query, name, zone string) (*data, error) {
	var found *namepattern.Regexp
	for _, pattern := range t.patterns {
		if pattern.Match(name) {
			found = pattern
			break
		}
	}
	if found == nil && len(t.patterns) > 0 {
		return nil, nil
	}
	d := t.newData(q, name, zone, found)
	if t.expressions.Empty() {
		return d, nil
	}
	asked := q.Name
	q.Name = name // What name() gives can end up in a record too.
	variables, holds, err := t.expressions.Evaluate(q, d.Group())
	if q.Name, d.Var = asked, variables; !holds {
		return nil, err
	}
	return d, nil
}

func (t *template) respond(q *pipeline.Query, d *data) (*pipeline.Answer, error) {
	if t.rcode == dns.RcodeServerFailure {
		return serverFailure(q, nil), nil
	}
	a := q.Authoritative("template", t.rcode)
	for _, section := range [...]struct {
		from []*record
		to   *[]dns.RR
	}{{t.answer, &a.Answer}, {t.authority, &a.Ns}, {t.additional, &a.Extra}} {
		for _, r := range section.from {
			rr, err := r.make(d)
			if err != nil {
				return nil, err
			}
			if rr != nil {
				*section.to = append(*section.to, rr)
			}
			if cname, ok := rr.(*dns.CNAME); ok && section.to == &a.Answer && otherFamily(q.Type) != dns.TypeNone {
				if err := follow(q, cname, a); err != nil {
					return nil, err
				}
			}
		}
	}
	if t.extendedError != nil {
		a.Options = []dns.EDNS0{new(*t.extendedError)}
	}
	return a, nil
}

func follow(q *pipeline.Query, cname *dns.CNAME, a *pipeline.Answer) error {
	if target, err := dnsname.ParseZone(cname.Target); err == nil {
		found := q.Lookup(target[0], q.Type)
		a.Answer, a.Truncated = append(a.Answer, found.Answer...), found.Truncated
		return alias.Failure(found)
	}
	return nil
}

func otherFamily(qtype uint16) uint16 {
	switch qtype {
	case dns.TypeA:
		return dns.TypeAAAA
	case dns.TypeAAAA:
		return dns.TypeA
	}
	return dns.TypeNone
}

// givesOtherFamily reports whether the query is for an address, and a template gives its name one of the other family.
func (s *stage) givesOtherFamily(q *pipeline.Query) bool {
	asked, other := q.Type, otherFamily(q.Type)
	if other == dns.TypeNone {
		return false
	}
	q.Type = other
	defer func() { q.Type = asked }()
	t, d, err := s.find(q, false)
	if err != nil || t == nil || t.rcode != dns.RcodeSuccess {
		return false
	}
	a, err := t.respond(q, d)
	gives := err == nil && pipeline.HasType(a.Answer, other)
	if gives && q.Traced() {
		t.explain(q, true)
	}
	return gives
}
