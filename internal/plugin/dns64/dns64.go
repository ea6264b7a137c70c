// Package dns64 makes AAAA records from A records, for clients behind NAT64 (RFC 6147).
package dns64

import (
	"net/netip"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the dns64 directive. Several in a block add up.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "dns64", Repeats: true, Parse: parse}
}

type settings struct {
	prefix                  netip.Prefix
	translateAll, allowIPv4 bool
}

func parse(s *plugin.Setup) plugin.Builder {
	c := settings{prefix: netip.MustParsePrefix("64:ff9b::/96")}
	readPrefix := func(line *corefile.Args) {
		c.prefix = line.Network("the prefix")
		if bits := c.prefix.Bits(); !c.prefix.Addr().Is6() || bits%8 != 0 || bits < 32 || bits > 96 {
			line.Errorf("the prefix must be an IPv6 network of 32 to 96 bits, in whole bytes, not %s", c.prefix).Hint("write one such as 64:ff9b::/96")
		}
	}
	for _, line := range s.Lines {
		if line.More() {
			readPrefix(line)
		}
		line.Options(corefile.Options{
			"prefix":        readPrefix,
			"translate_all": func(*corefile.Args) { c.translateAll = true },
			"allow_ipv4":    func(*corefile.Args) { c.allowIPv4 = true },
		})
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return &stage{c, next, env.Metrics.Counters("coredns_dns64_requests_translated_total", "AAAA queries answered from A records.", "server")}, nil
	}
}

type stage struct {
	settings
	next       pipeline.Handler
	translated *metrics.Counters
}

// maxTTL bounds a made record where no SOA says how long the real one will be missing (RFC 6147, 5.1.7).
const maxTTL = 600

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	native := s.next.Serve(q)
	if q.Type != dns.TypeAAAA || q.Class != dns.ClassINET || !q.IPv6() && !s.allowIPv4 || !s.replaces(native) {
		return native
	}
	q.HoldTTLs(native)
	limit := uint32(maxTTL)
	for _, rr := range native.Ns {
		if rr.Header().Rrtype == dns.TypeSOA {
			limit = rr.Header().Ttl
		}
	}
	a := q.Lookup(q.Name, dns.TypeA)
	for i, rr := range a.Answer {
		if address, ok := pipeline.AddressOf(rr); ok && address.Is4() {
			a.Answer[i] = pipeline.AddressRecord(rr.Header().Name, min(rr.Header().Ttl, limit), s.embed(address))
		}
	}
	a.Plugin, a.Authoritative, a.AuthenticatedData = "dns64", false, false
	a.Repeatable = a.Repeatable && native.Repeatable
	q.Count(s.translated.With(q.Site.Server))
	return a
}

// replaces reports whether the A records are wanted. An upstream's error counts as an empty answer (RFC 6147, 5.1.2),
// but a failure of the server's own stands, and so does an answer that may have lost its records to truncation.
func (s *stage) replaces(native *pipeline.Answer) bool {
	if native.Drop || native.Err != nil || native.Rcode == dns.RcodeNameError || native.Rcode != dns.RcodeSuccess && native.Plugin == "" {
		return false
	}
	return s.translateAll || !native.Truncated && !pipeline.HasType(native.Answer, dns.TypeAAAA)
}

// embed puts an address behind the prefix, around the byte that RFC 6052 reserves.
func (s *stage) embed(address netip.Addr) netip.Addr {
	const reserved = 8
	bytes, at := s.prefix.Addr().As16(), s.prefix.Bits()/8
	for _, b := range address.As4() {
		if at == reserved {
			at++
		}
		bytes[at] = b
		at++
	}
	return netip.AddrFrom16(bytes)
}
