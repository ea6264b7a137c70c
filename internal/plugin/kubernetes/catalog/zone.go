package catalog

import (
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/zone/alias"
)

// Zone makes the answers of one zone.
type Zone struct {
	*Catalog
	// Plugin names the directive.
	Plugin string
	// Apex is the zone's name. Server and Mailbox are the names in its SOA record.
	Apex, Server, Mailbox string
	TTL, SOATTL           uint32
	// Fallthrough holds the names that go to Next rather than be denied.
	Fallthrough dnsname.Zones
	Next        pipeline.Handler
}

// Relative returns the labels of a name in front of the apex. It fails where one has an escape, as no object's does.
func (z *Zone) Relative(name string) (labels string, ok bool) {
	labels = dnsname.Relative(name, z.Apex)
	return labels, strings.IndexByte(labels, '\\') < 0
}

// Decline answers a query that the zone's records are not for, and returns nil for any other.
func (z *Zone) Decline(q *pipeline.Query) *pipeline.Answer {
	switch {
	case q.Type == dns.TypeAXFR, q.Type == dns.TypeIXFR: // The transfer directive has had its turn.
		return q.Refuse()
	case q.WantsInternet():
		return nil
	case z.Fallthrough.Contain(q.Name):
		return z.Next.Serve(q)
	}
	return q.Refuse()
}

// Answer gives records, or says that the name has none of the type if there are none.
func (z *Zone) Answer(q *pipeline.Query, records ...dns.RR) *pipeline.Answer {
	if len(records) == 0 {
		if q.Traced() {
			q.Trace().Notef("has no %s record for the name", dns.Type(q.Type))
		}
		return z.Deny(q, dns.RcodeSuccess)
	}
	a := q.Authoritative(z.Plugin, dns.RcodeSuccess)
	a.Answer = records
	return a
}

// Missing is for a name that does not exist.
func (z *Zone) Missing(q *pipeline.Query) *pipeline.Answer {
	if q.Traced() {
		z.explainMissing(q)
	}
	if z.Fallthrough.Contain(q.Name) {
		return z.Next.Serve(q)
	}
	return z.Deny(q, dns.RcodeNameError)
}

// Unknown is for a name about which nothing can be said before the first sync.
func (z *Zone) Unknown(q *pipeline.Query) *pipeline.Answer {
	if q.Traced() {
		q.Trace().Notef("cannot tell: %v", ErrUnknown)
	}
	if z.Fallthrough.Contain(q.Name) {
		return z.Next.Serve(q)
	}
	a := q.Answer(z.Plugin)
	a.Rcode = dns.RcodeServerFailure
	return a
}

// Deny returns a negative answer. Its serial is fixed, since no client reads it there, and the real one would end the
// reuse of all denials at every change.
func (z *Zone) Deny(q *pipeline.Query, rcode int) *pipeline.Answer {
	a := q.Authoritative(z.Plugin, rcode)
	a.Ns = []dns.RR{z.soa(uint32(z.Created().Unix()))}
	return a
}

// SOA returns the zone's SOA record.
func (z *Zone) SOA(q *pipeline.Query) *dns.SOA {
	serial, settled := z.Serial(q.Reuse)
	if !settled {
		q.Reuse.Until(q.Now.Add(time.Until(time.Unix(int64(serial)+1, 0))))
	}
	return z.soa(serial)
}

func (z *Zone) soa(serial uint32) *dns.SOA {
	return &dns.SOA{
		Hdr: pipeline.Header(z.Apex, dns.TypeSOA, z.SOATTL), Ns: z.Server, Mbox: z.Mailbox,
		Serial: serial, Refresh: 7200, Retry: 1800, Expire: 86400, Minttl: z.TTL,
	}
}

// NS returns a record for the apex.
func (z *Zone) NS(server string) dns.RR {
	return &dns.NS{Hdr: pipeline.Header(z.Apex, dns.TypeNS, z.TTL), Ns: server}
}

// CNAME returns an alias record.
func (z *Zone) CNAME(name, target string) *dns.CNAME {
	return &dns.CNAME{Hdr: pipeline.Header(name, dns.TypeCNAME, z.TTL), Target: dns.Fqdn(target)}
}

// Alias answers with a CNAME record, and with its target's records: from h, which serves this zone, or else from the
// whole server.
func (z *Zone) Alias(q *pipeline.Query, target string, h pipeline.Handler) *pipeline.Answer {
	cname := z.CNAME(q.Name, target)
	a := z.Answer(q, cname)
	if q.Type == dns.TypeCNAME || q.Type == dns.TypeANY || cname.Target == q.Name {
		return a
	}
	var found *pipeline.Answer
	if h == nil {
		found = q.Lookup(cname.Target, q.Type)
	} else {
		found = q.Ask(h, cname.Target, q.Type)
		a.Ns = found.Ns // The SOA of a denial, which is this zone's.
	}
	if err := alias.Failure(found); err != nil {
		return q.Fail(dns.RcodeServerFailure, err)
	}
	for _, rr := range found.Answer {
		if rr.Header().Name != q.Name { // It is if aliases form a loop.
			a.Answer = append(a.Answer, rr)
		}
	}
	a.Truncated = found.Truncated
	return a
}
