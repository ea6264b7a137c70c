// Package hosts serves addresses, and PTR records for them, from a hosts file and from lines in the Corefile.
package hosts

import (
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
)

const (
	name = "hosts"
	// maxRecords is more than fit in any message. A block list gives one address a million names.
	maxRecords = 5000
)

type stage struct {
	*config
	next pipeline.Handler
}

func (h *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	// PTR records are served whatever the zones, which seldom list the reverse ones.
	if !q.WantsInternet() || q.Type != dns.TypePTR && !h.zones.Contain(q.Name) {
		return h.next.Serve(q)
	}
	t := h.table.Load(q)
	if q.Type == dns.TypePTR {
		return h.serveReverse(q, t)
	}
	entries := t.forward(q.Name)
	if entries == nil && t.hasWildcards {
		entries = t.forward("*." + dnsname.Parent(q.Name))
	}
	if q.Traced() {
		h.explain(q, entries != nil)
	}
	wantsAddress := q.Type == dns.TypeA || q.Type == dns.TypeAAAA
	if (entries == nil || h.fallOnType && !wantsAddress) && h.fallZones.Contain(q.Name) {
		return h.next.Serve(q)
	}
	if entries == nil { // NXDOMAIN would need an SOA record.
		a := q.Fail(dns.RcodeServerFailure, nil)
		a.Repeatable = true
		return a
	}
	a := q.Authoritative(name, dns.RcodeSuccess)
	for i := 0; wantsAddress && i < len(entries) && len(a.Answer) < maxRecords; i++ {
		if address := entries[i].addr(); pipeline.AddressType(address) == q.Type {
			a.Answer = append(a.Answer, pipeline.AddressRecord(q.Name, h.ttl, address))
		}
	}
	return a
}

func (h *stage) serveReverse(q *pipeline.Query, t *table) *pipeline.Answer {
	var indexes []int32
	if network, ok := dnsname.ParseReverse(q.Name); ok && network.IsSingleIP() {
		indexes = t.reverse(network.Addr())
	}
	if indexes == nil {
		return h.next.Serve(q)
	}
	a := q.Authoritative(name, dns.RcodeSuccess)
	for _, i := range indexes[:min(len(indexes), maxRecords)] {
		a.Answer = append(a.Answer, &dns.PTR{Hdr: pipeline.Header(q.Name, dns.TypePTR, h.ttl), Ptr: t.name(t.byName[i])})
	}
	return a
}
