package bufsize_test

import (
	"net/netip"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/bufsize"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestOnlyLowersTheSize(t *testing.T) {
	s := plugintest.New(t, ". {\nbufsize\nnext\n}", bufsize.Directive(), plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
		a := q.Authoritative("next", dns.RcodeSuccess)
		for i := range 100 {
			a.Answer = append(a.Answer, pipeline.AddressRecord(q.Name, 5, netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})))
		}
		return a
	}))
	for asked, want := range map[uint16]uint16{4096: 1232, 600: 600} {
		reply := s.Ask("A a.test", plugintest.EDNS(asked, false))
		if got := reply.IsEdns0().UDPSize(); got != want || !reply.Truncated {
			t.Errorf("asked with %d: size %d, truncated %t", asked, got, reply.Truncated)
		}
	}
	if reply := s.Ask("A a.test", plugintest.EDNS(4096, false), plugintest.TCP); len(reply.Answer) != 100 {
		t.Errorf("%d records over TCP", len(reply.Answer))
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"too small": {"bufsize 100", `Corefile:2: bufsize: the size must be a whole number from 512 to 4096, not "100"`},
		"twice":     {"bufsize\nbufsize 512", "warning: Corefile:3: bufsize: only the one at Corefile:2 counts; keep one of the two"},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", bufsize.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
