package nsid_test

import (
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/nsid"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestGivesItsOwnIdentifierOnRequest(t *testing.T) {
	s := plugintest.New(t, ". {\nnsid node 7\nnext\n}", nsid.Directive(), plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
		a := q.Authoritative("next", dns.RcodeSuccess)
		if len(q.Options) > 0 {
			a.Options = []dns.EDNS0{&dns.EDNS0_NSID{Nsid: "ff"}}
		}
		return a
	}))
	if !s.Expect("A a.test", "NOERROR aa; option 3 6e6f64652037", plugintest.EDNS(1232, false, &dns.EDNS0_NSID{})).Replayed {
		t.Error("not replayed")
	}
	s.Expect("A a.test", "NOERROR aa", plugintest.EDNS(1232, false))
}
