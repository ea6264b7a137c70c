package dns64_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/dns64"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/rewrite"
)

func zone(q *pipeline.Query) *pipeline.Answer {
	a := q.Authoritative("zone", dns.RcodeSuccess)
	switch {
	case q.Name == "absent.":
		a.Rcode = dns.RcodeNameError
	case q.Name == "down.", q.Name == "shaky." && q.Type == dns.TypeAAAA:
		a.Rcode, a.Repeatable = dns.RcodeServerFailure, false
	case q.Type == dns.TypeA:
		a.Answer = []dns.RR{pipeline.AddressRecord(q.Name, 900, netip.MustParseAddr("192.0.2.33"))}
	case q.Name == "dual.":
		a.Answer = []dns.RR{pipeline.AddressRecord(q.Name, 900, netip.MustParseAddr("2001:db8::1"))}
	case q.Name == "silent.":
		return q.Fail(dns.RcodeServerFailure, errors.New("timeout"))
	default:
		a.Ns = []dns.RR{&dns.SOA{Hdr: pipeline.Header(".", dns.TypeSOA, 30), Ns: ".", Mbox: "."}}
	}
	return a
}

func TestSynthesis(t *testing.T) {
	made := func(record string) string { return "NOERROR; an " + record }
	for name, c := range map[string]struct {
		lines, from, name, want string
		replayed                bool
		translated              float64
	}{
		"default":       {"", "fd00::1", "a", made("a. 30 IN AAAA 64:ff9b::c000:221"), true, 2},
		"prefix /32":    {"2001:db8::/32", "fd00::1", "a", made("a. 30 IN AAAA 2001:db8:c000:221::"), true, 2},
		"prefix /56":    {"{\nprefix 2001:db8:122:300::/56\n}", "fd00::1", "a", made("a. 30 IN AAAA 2001:db8:122:3c0:0:221::"), true, 2},
		"prefix /64":    {"2001:db8:122:344::/64", "fd00::1", "a", made("a. 30 IN AAAA 2001:db8:122:344:c0:2:2100:0"), true, 2},
		"IPv4 client":   {"", "10.0.0.1", "a", "NOERROR aa; ns . 30 IN SOA . . 0 0 0 0 0", true, 0},
		"allow_ipv4":    {"{\nallow_ipv4\n}", "10.0.0.1", "a", made("a. 30 IN AAAA 64:ff9b::c000:221"), true, 2},
		"real record":   {"", "fd00::1", "dual", "NOERROR aa; an dual. 900 IN AAAA 2001:db8::1", true, 0},
		"translate_all": {"{\ntranslate_all\n}", "fd00::1", "dual", made("dual. 600 IN AAAA 64:ff9b::c000:221"), true, 2},
		"no such name":  {"", "fd00::1", "absent", "NXDOMAIN aa", true, 0},
		"AAAA fails":    {"", "fd00::1", "shaky", made("shaky. 600 IN AAAA 64:ff9b::c000:221"), false, 2},
		"both fail":     {"", "fd00::1", "down", "SERVFAIL", false, 2},
		"no reply":      {"", "fd00::1", "silent", "SERVFAIL", false, 0},
		"rewritten":     {"\nrewrite name a b", "fd00::1", "a", made("a. 30 IN AAAA 64:ff9b::c000:221"), true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := plugintest.New(t, ". {\ndns64 "+c.lines+"\nzone\n}", dns64.Directive(), rewrite.Directive(), plugintest.Stub("zone", zone))
			replayed := s.Expect("AAAA "+c.name, c.want, plugintest.From(c.from)).Replayed
			if translated := s.Metric("coredns_dns64_requests_translated_total"); replayed != c.replayed || translated != c.translated {
				t.Errorf("replayed %v, %v translated", replayed, translated)
			}
		})
	}
}

func TestProblems(t *testing.T) {
	for arguments, want := range map[string]string{
		"10.0.0.0/32":    "must be an IPv6 network",
		"64:ff9b::/97":   "of 32 to 96 bits",
		"64:ff9b::/33":   "in whole bytes",
		"nat":            `not "nat"`,
		"::/96 ::/96":    "unexpected",
		"{\nprefix\n}":   "the prefix is missing",
		"{\nallow_v4\n}": `did you mean "allow_ipv4"?`,
	} {
		if got := plugintest.Problems(". {\ndns64 "+arguments+"\n}", dns64.Directive()); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", arguments, got, want)
		}
	}
}
