package minimal_test

import (
	"net/netip"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/minimal"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestStripsOnlyPositiveAnswers(t *testing.T) {
	s := plugintest.New(t, ". {\nminimal\nnext\n}", minimal.Directive(), plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
		a := q.Authoritative("next", dns.RcodeSuccess)
		a.Ns = []dns.RR{&dns.NS{Hdr: pipeline.Header("test.", dns.TypeNS, 5), Ns: "ns.test."}}
		a.Extra = []dns.RR{pipeline.AddressRecord("ns.test.", 5, netip.IPv6Loopback())}
		if q.Name == "here.test." {
			a.Answer = []dns.RR{pipeline.AddressRecord(q.Name, 5, netip.IPv6Loopback())}
		}
		return a
	}))
	s.Expect("AAAA referred.test", "NOERROR aa; ns test. 5 IN NS ns.test.; ar ns.test. 5 IN AAAA ::1")
	if !s.Expect("AAAA here.test", "NOERROR aa; an here.test. 5 IN AAAA ::1").Replayed {
		t.Error("not replayed")
	}
}
