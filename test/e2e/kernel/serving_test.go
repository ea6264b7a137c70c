//go:build linux && e2e

package kernel_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/miekg/dns"
)

// gist is a reply but for its ID and TTLs.
func gist(m *dns.Msg) string {
	m = m.Copy()
	m.Id = 0
	for _, rr := range append(m.Answer, m.Ns...) {
		rr.Header().Ttl = 0
	}
	return m.String()
}

func TestTheKernelAnswersAsTheSocketsDo(t *testing.T) {
	// Without offload on a link, the kernel completes each checksum that crosses it, and the receiver verifies it.
	const pod, toPod, server = "ethtool -K eth0 tx off;", "ip netns exec node ethtool -K veth0 tx off;", "ip netns exec dns ethtool -K eth0 tx off;"
	for _, p := range []place{onNode(), behindService()} {
		for name, offload := range map[string]string{"everywhere": ":", "on the way there": toPod + server, "on the way back": pod, "nowhere": pod + toPod + server} {
			t.Run(p.name+" with offload "+name, func(t *testing.T) {
				s := newStage(t, p)
				s.sh(offload)
				s.start()
				for _, address := range []string{s.v4, s.v6} {
					for _, name := range []string{web, "WEB.shop.svc.cluster.local.", "no.shop.svc.cluster.local.", "www.example.com.", "nxdomain.example.com."} {
						for _, query := range []*dns.Msg{question(name), question(name).SetEdns0(1232, true)} {
							got := s.fromKernel(address, query)
							query.AuthenticatedData = true // Other bytes for the same reply.
							if want, byKernel := s.ask(address, query); byKernel || gist(got) != gist(want) {
								t.Errorf("at %s the kernel said\n%v\nand the socket (%t)\n%v", address, got, !byKernel, want)
							}
						}
					}
				}
			})
		}
	}
}

func TestTTLsCountDownAndRunOut(t *testing.T) {
	s, query := newStage(t, onNode()).start(), question("ttl-6.example.com.")
	first := s.fromKernel(s.v4, query).Answer[0].Header().Ttl
	s.eventually("a lower TTL", func() bool { return s.fromKernel(s.v4, query).Answer[0].Header().Ttl < first })
	s.eventually("a new answer", func() bool {
		reply, byKernel := s.ask(s.v4, query)
		return !byKernel && reply.Answer[0].Header().Ttl == 6
	})
}

func TestChangesShow(t *testing.T) {
	for _, c := range []struct{ name, asked, edit, want string }{
		{"a Service", web, "sed -i s/10.96.1.1/10.96.1.7/ objects.yaml", "10.96.1.7"},
		{"a new Service", "new.shop.svc.cluster.local.", "sed -i s/web/new/ objects.yaml", "10.96.1.1"},
		{"a file", "a.files.test.", "sed -i s/192.0.2.1/192.0.2.77/ hosts", "192.0.2.77"},
		{"the Corefile", web, "sed -i 's/ttl 30/ttl 17/' Corefile", "\t17\t"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStage(t, onNode()).start()
			s.fromKernel(s.v4, question(c.asked))
			if s.sh(c.edit); strings.Contains(c.edit, "Corefile") {
				s.must(s.server.Signal(syscall.SIGUSR1))
				s.eventually("the reload", func() bool { return strings.Contains(s.server.Log(), "Reloading complete") })
			}
			changed := func(reply *dns.Msg, _ bool) bool { return strings.Contains(fmt.Sprint(reply.Answer), c.want) }
			s.eventually("the change, over IPv6", func() bool { return changed(s.ask(s.v6, question(c.asked))) })
			if !changed(s.ask(s.v4, question(c.asked))) || !changed(s.fromKernel(s.v4, question(c.asked)), true) {
				t.Error("the old answer outlived the change")
			}
		})
	}
}

func TestHitsCountAsIfServedNormally(t *testing.T) {
	const queries = 200
	counts := func(start func(*stage) *stage, leastHits float64) (samples []float64) {
		t.Run(fmt.Sprint(leastHits, " hits"), func(t *testing.T) {
			s := start(newStage(t, onNode()))
			families := []string{
				"coredns_dns_requests_total", `coredns_dns_requests_total{family="2"`, `coredns_dns_responses_total{plugin="kubernetes",rcode="NXDOMAIN"`,
				"coredns_dns_do_requests_total", "coredns_dns_request_duration_seconds_count", "coredns_dns_request_size_bytes_sum",
				"coredns_dns_response_size_bytes_sum", "coredns_cache_requests_total", "coredns_cache_hits_total", "coredns_cache_misses_total",
			}
			for _, family := range families {
				samples = append(samples, -s.metric(family))
			}
			for i := range queries / 2 {
				_, err := exchange(s.v4, question([]string{web, "www.example.com."}[i%2]), patience)
				s.must(err)
				_, err = exchange(s.v6, question("no.shop.svc.cluster.local.").SetEdns0(1232, true), patience)
				s.must(err)
			}
			s.awaitMetric(families[0], queries-samples[0])
			s.awaitMetric("coredns_cache_requests_total", queries-samples[7])
			for i, family := range families {
				samples[i] += s.metric(family)
			}
			if hits := s.metric("keeldns_kernel_cache_hits_total"); hits < leastHits {
				t.Errorf("%v hits", hits)
			}
		})
		return samples
	}
	with, without := counts((*stage).start, queries/2), counts(func(s *stage) *stage { return s.startWith("") }, 0)
	if fmt.Sprint(with) != fmt.Sprint(without) {
		t.Errorf("with the tier %v, without %v", with, without)
	}
}

func TestWhenTheServerStops(t *testing.T) {
	t.Run("killed", func(t *testing.T) {
		s := newStage(t, onNode()).start()
		s.fromKernel(s.v4, question(web))
		s.server.Kill()
		s.eventually("silence", func() bool { return silent(s.v4) })
	})
	t.Run("hung", func(t *testing.T) {
		s := newStage(t, onNode()).start()
		s.fromKernel(s.v4, question(web))
		s.must(s.server.Signal(syscall.SIGSTOP))
		s.eventually("silence", func() bool { return silent(s.v4) })
		s.must(s.server.Signal(syscall.SIGCONT))
		s.fromKernel(s.v4, question(web))
	})
	t.Run("lameduck", func(t *testing.T) {
		s := newStage(t, onNode()).start()
		s.must(s.server.Signal(syscall.SIGTERM))
		s.eventually("lameduck", func() bool { return strings.Contains(s.server.Log(), "lameduck mode") })
		s.fromKernel(s.v4, question(web))
		s.must(s.server.Signal(syscall.SIGINT))
		s.eventually("a clean end", func() bool { return s.server.Status() == "exit 0" })
	})
}

func TestWithoutCapabilities(t *testing.T) {
	for given, want := range map[string]string{"": "CAP_BPF and CAP_NET_ADMIN", ",+bpf": "CAP_NET_ADMIN", ",+net_admin": "CAP_BPF"} {
		t.Run(want, func(t *testing.T) {
			s := newStage(t, onNode()).startWith(given, "-kernel-cache", "veth0")
			if !strings.Contains(s.server.Log(), "sockets serve every query: the process lacks "+want+"\n") {
				t.Error(s.server.Log())
			}
			s.awaitMetric(`keeldns_kernel_cache_unavailable{reason="capabilities"}`, 1)
		})
	}
}
