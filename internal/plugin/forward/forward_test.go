package forward_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/plugin/forward"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/upstream/upstreamtest"
)

func says(ip string) upstreamtest.Behaviour { return upstreamtest.Says(dns.RcodeSuccess, "300 A "+ip) }

func answer(name, ip string) string { return fmt.Sprintf("NOERROR ra; an %s. 300 IN A %s", name, ip) }

// held answers names under "held." only once released, and all others at once.
func held(t *testing.T) (_ upstreamtest.Behaviour, release func()) {
	var released atomic.Bool
	gate := make(chan struct{})
	release = func() {
		if !released.Swap(true) {
			close(gate)
		}
	}
	return func(query *dns.Msg, network string) *dns.Msg {
		if dns.IsSubDomain("held.", query.Question[0].Name) {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
		}
		return says("192.0.2.1")(query, network)
	}, release
}

func serve(t *testing.T, format string, args ...any) *plugintest.Server {
	return plugintest.New(t, ". {\n"+fmt.Sprintf(format, args...)+"\n}", forward.Directive())
}

func TestProblems(t *testing.T) {
	for text, want := range map[string]string{
		"forward .":                                         "the upstream is missing",
		"forward . 10.0.0.300":                              `"10.0.0.300" is not an IP address, a host name or a file`,
		"forward . /no/resolv.conf":                         `"/no/resolv.conf" is not an IP address, a host name or a file`,
		"forward . 10.0.0.1:99999":                          "is not an IP address",
		"forward . /dev/null":                               "/dev/null lists no nameserver",
		"forward . grpc://10.0.0.1":                         "forwarding to grpc:// is not supported",
		"forward . https://10.0.0.1/q":                      "has a path",
		"forward . " + strings.Repeat("10.0.0.1 ", 16):      "more than the limit of 15",
		"forward . tls://10.0.0.1%a {\ntls_servername b\n}": "keep one of the two",
		"forward . 10.0.0.1 {\nfailover NOERROR\n}":         "NOERROR is no reason",
		"forward . 10.0.0.1 {\nmax_age 1s\n}":               "must not be less than expire",
		"forward . 10.0.0.1 {\npolicy sequental\n}":         `did you mean "sequential"`,
		"forward . 10.0.0.1 {\nhealth_check 1s x\n}":        `the setting cannot be "x"`,
		"forward . 10.0.0.1 {\ntls /no/ca\n}":               "/no/ca",
		"forward . 10.0.0.1 10.0.0.1:53":                    "warning: Corefile:2: forward: the upstream 10.0.0.1:53 is listed twice",
		"forward . 127.0.0.1":                               "warning: Corefile:2: forward: 127.0.0.1 is this server block itself",
		"forward . 10.0.0.1\nforward a.test 10.0.0.2":       "warning: Corefile:3: forward: can never match",
		"forward . tls://[::1%a]:8853 [::2] a.test:5353":    "",
	} {
		if got := plugintest.Problems(". {\n"+text+"\n}", forward.Directive()); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestNothingIsReplayedWithoutACache(t *testing.T) {
	up := upstreamtest.Start(t, says("192.0.2.1"))
	if serve(t, "forward . %s", up.Address).Expect("A a.test", answer("a.test", "192.0.2.1")); up.Asked("a.test") != 2 {
		t.Errorf("the upstream was asked %d times", up.Asked("a.test"))
	}
}

func TestIdenticalMissesAreMerged(t *testing.T) {
	behaviour, release := held(t)
	up := upstreamtest.Start(t, behaviour)
	s := serve(t, "forward . %s {\nread_timeout 1m\n}", up.Address)
	var waits []func() plugintest.Reply
	for i := range 200 {
		waits = append(waits, s.Send(plugintest.NewQuery("A a.held", plugintest.From(fmt.Sprint("10.0.0.", i)))))
	}
	release()
	for _, wait := range waits {
		if got := wait().String(); got != answer("a.held", "192.0.2.1") {
			t.Fatalf("got %s", got)
		}
	}
	if up.Asked("a.held") != 1 {
		t.Errorf("the upstream was asked %d times", up.Asked("a.held"))
	}
}

func TestAFloodLosesItsOwnQueries(t *testing.T) {
	behaviour, release := held(t)
	up := upstreamtest.Start(t, behaviour)
	s := serve(t, "forward . %s {\nmax_concurrent 10\nread_timeout 1m\n}", up.Address)
	var flood []func() plugintest.Reply
	for i := range 10 {
		flood = append(flood, s.Send(plugintest.NewQuery(fmt.Sprintf("A %d.held", i), plugintest.From("10.0.0.9"))))
	}
	s.Expect("A a.test", answer("a.test", "192.0.2.1"))
	release()
	for i, wait := range flood {
		if refused := wait().Rcode == dns.RcodeRefused; refused != (i == 0) {
			t.Errorf("query %d of the flood: refused is %t", i, refused)
		}
	}
	if rejected, pending := s.Metric("coredns_forward_max_concurrent_rejects_total"), s.Metric("keeldns_forward_pending_queries"); rejected != 1 || pending != 0 {
		t.Errorf("%v rejected and %v pending", rejected, pending)
	}
}

func TestADeadPrimaryIsLeftAndComesBack(t *testing.T) {
	for _, transport := range []string{"", "force_tcp"} {
		primary, fallback := upstreamtest.Start(t, says("192.0.2.1")), upstreamtest.Start(t, says("192.0.2.2"))
		// With this timeout only the probes can move a query on.
		s := serve(t, "forward . %s %s {\npolicy sequential\nread_timeout 1h\nhealth_check 20ms\n%s\n}", primary.Address, fallback.Address, transport)
		s.Ask("A a.test")
		primary.Behave(upstreamtest.Silent)
		s.Expect("A a.test", answer("a.test", "192.0.2.2"))
		primary.Behave(says("192.0.2.1"))
		plugintest.Eventually(t, "the primary is used again", func() bool { return s.Ask("A a.test").String() == answer("a.test", "192.0.2.1") })
		if log := s.Log(); !strings.Contains(log, primary.Address+" is down") || !strings.Contains(log, primary.Address+" answers again") {
			t.Errorf("logged %q", log)
		}
	}
}

func TestASlowNameIsNoReasonToLeave(t *testing.T) {
	behaviour, release := held(t)
	primary, fallback := upstreamtest.Start(t, behaviour), upstreamtest.Start(t, says("192.0.2.2"))
	s := serve(t, "forward . %s %s {\npolicy sequential\nread_timeout 1h\nhealth_check 1s no_rec domain probe.test\n}", primary.Address, fallback.Address)
	wait := s.Send(plugintest.NewQuery("A a.held"))
	plugintest.Eventually(t, "the silence is looked into", func() bool { return primary.Asked("probe.test") > 0 })
	release()
	if got := wait().String(); got != answer("a.held", "192.0.2.1") {
		t.Errorf("got %s", got)
	}
}

func TestALateReplyBringsBackAnUpstreamThatIgnoresProbes(t *testing.T) {
	behaviour, release := held(t)
	fallback, primary := upstreamtest.Start(t, says("192.0.2.2")), upstreamtest.Start(t, func(query *dns.Msg, network string) *dns.Msg {
		if query.Question[0].Name == "." {
			return nil
		}
		return behaviour(query, network)
	})
	s := serve(t, "forward . %s %s {\npolicy sequential\nread_timeout 1m\n}", primary.Address, fallback.Address)
	s.Expect("A a.held", answer("a.held", "192.0.2.2"))
	release()
	plugintest.Eventually(t, "the primary is used again", func() bool { return s.Ask("A a.test").String() == answer("a.test", "192.0.2.1") })
}

func TestAClosedPortFailsOverAtOnce(t *testing.T) {
	packets, streams := upstreamtest.ListenBoth(t)
	closed, up := streams.Addr().String(), upstreamtest.Start(t, says("192.0.2.2"))
	_, _ = packets.Close(), streams.Close()
	s := serve(t, "forward . %s %s {\npolicy sequential\nread_timeout 1h\nmax_fails 0\n}", closed, up.Address)
	s.Expect("A a.test", answer("a.test", "192.0.2.2"))
	s.Expect("A a.test", answer("a.test", "192.0.2.2"), plugintest.TCP)
}

func TestOnlyTheRightReplyIsTaken(t *testing.T) {
	socket, streams := upstreamtest.ListenBoth(t)
	defer socket.Close()
	defer streams.Close()
	stranger, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	wait := serve(t, "forward . %s {\nread_timeout 1m\n}", socket.LocalAddr()).Send(plugintest.NewQuery("A a.test"))
	buffer, query := make([]byte, 512), new(dns.Msg)
	n, asker, _ := socket.ReadFrom(buffer)
	if err := query.Unpack(buffer[:n]); err != nil {
		t.Fatal(err)
	}
	send := func(from net.PacketConn, ip string, change func(*dns.Msg)) {
		reply := says(ip)(query, "udp")
		change(reply)
		packet, _ := reply.Pack()
		_, _ = from.WriteTo(packet, asker)
	}
	send(stranger, "192.0.2.66", func(*dns.Msg) {})
	send(socket, "192.0.2.66", func(m *dns.Msg) { m.Id++ })
	send(socket, "192.0.2.66", func(m *dns.Msg) { m.Response = false })
	send(socket, "192.0.2.66", func(m *dns.Msg) { m.Question[0].Name = "b.test." })
	send(socket, "192.0.2.66", func(m *dns.Msg) { m.Question[0].Qtype = dns.TypeMX })
	send(socket, "192.0.2.66", func(m *dns.Msg) { m.Question = nil })
	send(socket, "192.0.2.1", func(m *dns.Msg) { m.Question[0].Name = "A.Test." })
	if got := wait().String(); got != answer("a.test", "192.0.2.1") {
		t.Errorf("got %s", got)
	}
}

func TestSourcePortsRotate(t *testing.T) {
	up := upstreamtest.Start(t, says("192.0.2.1"))
	s := serve(t, "forward . %s", up.Address)
	for i := range 1000 {
		s.Ask(fmt.Sprintf("A %d.test", i))
	}
	if up.Sources() < 4 {
		t.Errorf("1000 queries came from %d ports", up.Sources())
	}
}

func TestATruncatedReplyCarriesWhatFits(t *testing.T) {
	var records []string
	for i := range 100 {
		records = append(records, fmt.Sprint("300 A 192.0.2.", i))
	}
	up := upstreamtest.Start(t, func(query *dns.Msg, network string) *dns.Msg {
		reply := upstreamtest.Says(dns.RcodeSuccess, records...)(query, network)
		if network == "udp" {
			reply.Answer, reply.Truncated = nil, true
		}
		return reply
	})
	s := serve(t, "forward . %s", up.Address)
	if got := s.Ask("A a.test"); !got.Truncated || len(got.Answer) != 30 {
		t.Errorf("got %d records, TC %t", len(got.Answer), got.Truncated)
	}
	if got := s.Ask("A a.test", plugintest.EDNS(4096, false)); got.Truncated || len(got.Answer) != 100 {
		t.Errorf("with EDNS got %d records, TC %t", len(got.Answer), got.Truncated)
	}
}

func TestPipelinedQueriesSurviveClosedConnections(t *testing.T) {
	up := upstreamtest.Start(t, says("192.0.2.1"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	up.Serve(t, &dns.Server{Listener: listener, MaxTCPQueries: 20})
	s := serve(t, "forward . %s {\nforce_tcp\nread_timeout 1m\nmax_fails 0\n}", listener.Addr())
	for round := range 20 {
		var waits []func() plugintest.Reply
		for i := range 16 {
			waits = append(waits, s.Send(plugintest.NewQuery(fmt.Sprintf("A %d.%d.test", i, round))))
		}
		for _, wait := range waits {
			if got := wait(); got.Rcode != dns.RcodeSuccess {
				t.Fatalf("round %d: got %s", round, got)
			}
		}
	}
	if reused := s.Metric("coredns_proxy_conn_cache_hits_total", "proto=tcp"); reused == 0 {
		t.Error("no connection was used twice")
	}
}

func TestNextAndFailover(t *testing.T) {
	start := func(rcode int) string { return upstreamtest.Start(t, upstreamtest.Says(rcode)).Address }
	empty, missing, broken, good := start(dns.RcodeSuccess), start(dns.RcodeNameError), start(dns.RcodeServerFailure), upstreamtest.Start(t, says("192.0.2.1")).Address
	for text, want := range map[string]string{
		"forward . " + missing + " {\nnext NXDOMAIN\n}\nforward . " + good:                             answer("a.test", "192.0.2.1"),
		"forward . " + empty + " {\nnext_on_nodata\n}\nforward . " + good:                              answer("a.test", "192.0.2.1"),
		"forward . " + missing + " {\nnext NXDOMAIN\n}":                                                "NXDOMAIN ra",
		"forward . " + broken + " {\nexcept a.test\n}\nforward . " + good:                              answer("a.test", "192.0.2.1"),
		"forward . " + broken + " " + good + " {\nfailover SERVFAIL\n}":                                answer("a.test", "192.0.2.1"),
		"forward . " + broken + " " + missing + " {\npolicy sequential\nfailover SERVFAIL NXDOMAIN\n}": "NXDOMAIN ra",
	} {
		serve(t, "%s", text).Expect("A a.test", want)
	}
}

func TestResolvConfIsReadAgain(t *testing.T) {
	first, second, path := upstreamtest.Start(t, says("192.0.2.1")), upstreamtest.Start(t, says("192.0.2.2")), filepath.Join(t.TempDir(), "resolv.conf")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("\ufeffnameserver " + first.Address + "\r\n")
	s := serve(t, "forward . %s", path)
	write("")
	plugintest.Eventually(t, "the empty file is noticed", func() bool { return strings.Contains(s.Log(), "lists no nameserver") })
	s.Expect("A a.test", answer("a.test", "192.0.2.1"))
	write("nameserver " + second.Address)
	plugintest.Eventually(t, "the new server is used", func() bool { return s.Ask("A a.test").String() == answer("a.test", "192.0.2.2") })
}

func TestHostNamesAreResolved(t *testing.T) {
	resolver, up := upstreamtest.Start(t, says("127.0.0.1")), upstreamtest.Start(t, says("192.0.2.1"))
	_, port, _ := net.SplitHostPort(up.Address)
	serve(t, "forward . dns.test:%s {\nresolver %s\nsource_address 127.0.0.1\n}", port, resolver.Address).Expect("A a.test", answer("a.test", "192.0.2.1"))
}

func TestTLSAndHTTPS(t *testing.T) {
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		packet, _ := io.ReadAll(r.Body)
		ip := "192.0.2.1"
		if r.Method == http.MethodGet {
			packet, _ = base64.RawURLEncoding.DecodeString(r.URL.Query().Get("dns"))
			ip = "192.0.2.2"
		}
		if query := new(dns.Msg); query.Unpack(packet) == nil && r.URL.Path == "/dns-query" {
			packet, _ = says(ip)(query, "tcp").Pack()
			_, _ = w.Write(packet)
		}
	}))
	t.Cleanup(web.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	dot, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: web.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	upstreamtest.Start(t, says("192.0.2.3")).Serve(t, &dns.Server{Listener: dot})
	for _, c := range []struct{ upstream, option, want string }{
		{web.URL, "", answer("a.test", "192.0.2.1")},
		{web.URL, "doh_method GET", answer("a.test", "192.0.2.2")},
		{web.URL, "tls_servername wrong.test", "SERVFAIL"},
		{"tls://" + dot.Addr().String(), "tls_servername example.com", answer("a.test", "192.0.2.3")},
		{"tls://" + strings.Replace(dot.Addr().String(), ":", "%example.com:", 1), "", answer("a.test", "192.0.2.3")},
		{"tls://" + dot.Addr().String(), "tls_servername wrong.test", "SERVFAIL"},
	} {
		serve(t, "forward . %s {\ntls %s\nread_timeout 20s\n%s\n}", c.upstream, ca, c.option).Expect("A a.test", c.want)
	}
}
