// Package local answers for localhost and the reverse zones that must not leave the machine (RFC 6303, RFC 6761).
package local

import (
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const (
	name         = "local"
	ttl          = 7 * 24 * 60 * 60
	localhost    = "localhost."
	loopbackName = "1.0.0.127.in-addr.arpa."
)

// Directive returns the local directive.
func Directive() plugin.Directive { return plugin.Directive{Name: name, Repeats: true, Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	prefix := true
	for _, line := range s.Lines {
		line.Options(corefile.Options{"localhost_prefix": func(option *corefile.Args) {
			prefix = option.OneOf("the setting", "on", "off") == "on"
		}})
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return &stage{
			next: next, prefix: prefix, log: env.Log, debug: env.Settings.Debug,
			zones: dnsname.Zones{localhost, "0.in-addr.arpa.", "127.in-addr.arpa.", "255.in-addr.arpa."},
			aliases: env.Metrics.Counters("coredns_local_localhost_requests_total",
				"Queries for names that stand for localhost, apart from localhost itself.").With(),
		}, nil
	}
}

type stage struct {
	next    pipeline.Handler
	zones   dnsname.Zones
	prefix  bool // Names whose first label is localhost stand for it too.
	aliases *metrics.Counter
	log     logging.Logger
	debug   bool
}

func (l *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	zone := l.zones.Match(q.Name)
	alias := q.Name != localhost && (zone == localhost || l.prefix && strings.HasPrefix(q.Name, localhost))
	if zone == "" && !alias || !q.WantsInternet() {
		return l.next.Serve(q)
	}
	if alias {
		zone = q.Name
		if q.Count(l.aliases); l.debug {
			q.Observe(l)
		}
	}
	a := q.Answer(name)
	a.Repeatable = true
	switch isHost, isApex := alias || q.Name == localhost, !alias && q.Name == zone; {
	case isHost && q.Type == dns.TypeA:
		a.Answer = []dns.RR{pipeline.AddressRecord(q.Name, ttl, netip.AddrFrom4([4]byte{127, 0, 0, 1}))}
	case isHost && q.Type == dns.TypeAAAA:
		a.Answer = []dns.RR{pipeline.AddressRecord(q.Name, ttl, netip.IPv6Loopback())}
	case isApex && q.Type == dns.TypeSOA:
		a.Answer = soa(zone)
	case isApex && q.Type == dns.TypeNS:
		a.Answer = []dns.RR{&dns.NS{Hdr: pipeline.Header(zone, dns.TypeNS, ttl), Ns: localhost}}
	case q.Name == loopbackName && q.Type == dns.TypePTR:
		a.Answer = []dns.RR{&dns.PTR{Hdr: pipeline.Header(q.Name, dns.TypePTR, ttl), Ptr: localhost}}
	case q.Name == zone || dnsname.Under(loopbackName, q.Name):
		a.Ns = soa(zone)
	default:
		a.Ns, a.Rcode = soa(zone), dns.RcodeNameError
	}
	return a
}

// Observe tells who asks for aliases, which the counter cannot.
func (l *stage) Observe(e *pipeline.Exchange) {
	l.log.Debugf("%s asked for %s %s", e.Client.Remote.Addr(), e.Request.Name(), dns.Type(e.Request.Type))
}

func soa(zone string) []dns.RR {
	return []dns.RR{&dns.SOA{Hdr: pipeline.Header(zone, dns.TypeSOA, ttl), Ns: localhost, Mbox: "root." + localhost, Serial: 1, Minttl: ttl}}
}
