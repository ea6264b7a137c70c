package server_test

import (
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/upstream/upstreamtest"
)

func TestALoopThatFormsLaterIsFound(t *testing.T) {
	for name, options := range map[string]string{"with health checks": "", "without": "max_fails 0\nread_timeout 100ms"} {
		t.Run(name, func(t *testing.T) {
			// The Service leads to an old replica at first.
			service := upstreamtest.Start(t, upstreamtest.Says(dns.RcodeNameError))
			h := start(t, "loop", "forward . "+service.Address+" {\n"+options+"\n}")
			plugintest.Eventually(t, "the first probe has come", func() bool { return service.Sources() > 0 })
			h.expect("before.test", "NXDOMAIN")

			service.Behave(func(query *dns.Msg, _ string) *dns.Msg {
				reply, _ := dns.Exchange(query, h.dns)
				return reply
			})
			h.expect("after.test", "SERVFAIL")
			h.awaitLog("Loop detected: upstream " + service.Address)
		})
	}
}

func TestAnUpstreamThatRefusesIsProbedAgain(t *testing.T) {
	probes := make(chan string, 100)
	up := upstreamtest.Start(t, func(query *dns.Msg, network string) *dns.Msg {
		if q := query.Question[0]; q.Qtype == dns.TypeHINFO {
			defer func() { probes <- q.Name }()
		}
		return upstreamtest.Says(dns.RcodeRefused)(query, network)
	})
	h := start(t, "loop", "forward . "+up.Address)
	plugintest.Eventually(t, "a second probe comes", func() bool { return h.ask("udp", "a.test") == "REFUSED" && len(probes) > 1 })
}

func TestAReplicaWithALoopFailsTheProbesOfOthers(t *testing.T) {
	up, _, _ := slowUpstream(t)
	h := prepare(t)
	h.write("loop", "forward . "+h.dns+" "+up.Address)
	h.mustStart()
	h.awaitLog("Loop detected")
	for name, want := range map[string]string{"123.456.": "SERVFAIL", "host.456.": "192.0.2.99"} {
		if got := brief(dns.Exchange(new(dns.Msg).SetQuestion(name, dns.TypeHINFO), h.dns)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
