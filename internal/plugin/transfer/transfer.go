// Package transfer gives secondary servers whole zones (RFC 5936), and tells them of new versions (RFC 1996).
package transfer

import (
	"errors"
	"iter"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const name = "transfer"

var errNoSerial = errors.New("the IXFR query has no SOA record")

type stage struct {
	next    pipeline.Handler
	rules   rules
	sources []plugin.ZoneSource
	log     logging.Logger
}

func (t *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	if q.Type != dns.TypeAXFR && q.Type != dns.TypeIXFR {
		return t.next.Serve(q)
	}
	if q.Transport() == pipeline.UDP || !q.WantsInternet() || q.Internal() {
		return q.Refuse()
	}
	r := t.rules.match(q.Name)
	if r == nil {
		return t.next.Serve(q)
	}
	if !r.allows(q.Client().Remote.Addr()) {
		return q.Refuse()
	}
	for _, source := range t.sources {
		if soa, records, err := source.Zone(q); err != nil {
			return q.Fail(dns.RcodeServerFailure, err)
		} else if soa != nil {
			return t.send(q, soa, records)
		}
	}
	return t.next.Serve(q)
}

func (t *stage) send(q *pipeline.Query, soa *dns.SOA, records iter.Seq[dns.RR]) *pipeline.Answer {
	a, zone, client := q.Answer(name), q.Name, q.Source()
	if q.Type == dns.TypeIXFR {
		theirs := q.Message().Ns
		at := slices.IndexFunc(theirs, isSOA)
		if at < 0 {
			return q.Fail(dns.RcodeServerFailure, errNoSerial)
		}
		if serial := theirs[at].(*dns.SOA).Serial; serial != 0 && serial == soa.Serial {
			t.log.Infof("%s already has serial %d of zone %s", client, serial, zone)
			a.Answer = []dns.RR{soa}
			return a
		}
	}
	a.Authoritative = true
	a.Stream = func(yield func(dns.RR) bool) {
		if !yield(new(*soa)) {
			return
		}
		count := 1
		for rr := range records {
			if count++; !yield(rr) {
				t.log.Warningf("The transfer of zone %s to %s broke off", zone, client)
				return
			}
		}
		if yield(soa) {
			t.log.Infof("Sending %d records of zone %s with serial %d to %s", count, zone, soa.Serial, client)
		}
	}
	return a
}

func isSOA(rr dns.RR) bool {
	_, ok := rr.(*dns.SOA)
	return ok
}
