package transfer_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/file"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/transfer"
	"github.com/keeldns/keeldns/internal/zone/zonetest"
)

func serve(t *testing.T, records, lines string) *plugintest.Server {
	t.Chdir(t.TempDir())
	zonetest.Write(t, "db", zonetest.Text(7, records))
	return plugintest.New(t, ". {\n"+lines+"\n}", transfer.Directive(), file.Directive())
}

func having(serial uint32) plugintest.Option {
	return func(q *plugintest.Query) {
		q.Ns = []dns.RR{&dns.SOA{Hdr: pipeline.Header("test.", dns.TypeSOA, 0), Ns: ".", Mbox: ".", Serial: serial}}
	}
}

func TestTransfers(t *testing.T) {
	const (
		soa   = "; an test. 5 IN SOA ns.example. ops.example. 7 1 1 1 5"
		whole = "NOERROR aa" + soa + `; an test. 5 IN NS ns.example.; an a.test. 5 IN TXT "a"; an b.test. 5 IN TXT "b"` + soa
	)
	s := serve(t, "b TXT b\na TXT a\n@ NS ns.example.\nout.example. TXT x",
		"file db test closed.test unlisted\nfile absent late.test\ntransfer test {\nto *\n}\ntransfer closed.test {\nto 127.0.0.1:1\n}")
	type options = []plugintest.Option
	tcp := plugintest.TCP
	behindAnother := func(q *plugintest.Query) {
		q.Ns = append([]dns.RR{&dns.NS{Hdr: pipeline.Header("test.", dns.TypeNS, 0), Ns: "."}}, q.Ns...)
	}
	for name, c := range map[string]struct {
		question, want string
		options        options
	}{
		"AXFR":             {"AXFR test", whole, options{tcp}},
		"old IXFR":         {"IXFR test", whole, options{tcp, having(6)}},
		"current IXFR":     {"IXFR test", "NOERROR" + soa, options{tcp, having(7)}},
		"IXFR without SOA": {"IXFR test", "SERVFAIL", options{tcp}},
		"SOA not first":    {"IXFR test", "FORMERR", options{tcp, having(7), behindAnother}},
		"UDP":              {"AXFR test", "REFUSED", nil},
		"not an apex":      {"AXFR a.test", "REFUSED", options{tcp}},
		"no rule":          {"AXFR unlisted", "REFUSED", options{tcp}},
		"not loaded":       {"AXFR late.test", "SERVFAIL", options{tcp}},
	} {
		t.Run(name, func(t *testing.T) { s.Expect(c.question, c.want, c.options...) })
	}
	for _, client := range []string{"10.244.0.2", "127.0.0.1", "10.244.0.2"} {
		if reply := s.Ask("AXFR closed.test", tcp, plugintest.From(client)); (len(reply.Answer) > 0) != (client == "127.0.0.1") {
			t.Errorf("%s got %s", client, reply)
		}
	}
}

func TestALinkLocalSecondaryCountsOnlyOnItsInterface(t *testing.T) {
	loopback, err := net.InterfaceByIndex(1)
	if err != nil {
		t.Fatal(err)
	}
	s := serve(t, "", "file db test\ntransfer {\nto [fe80::1%"+loopback.Name+"]:5399\n}")
	for client, allowed := range map[string]bool{"fe80::1%1": true, "fe80::1%2": false, "fe80::2%1": false} {
		if reply := s.Ask("AXFR test", plugintest.TCP, plugintest.From(client)); (len(reply.Answer) > 0) != allowed {
			t.Errorf("%s got %s", client, reply)
		}
	}
}

func TestZoneOfManyMessages(t *testing.T) {
	s := serve(t, "$GENERATE 1-10000 host$ A 192.0.2.1", "file db test\ntransfer {\nto *\n}")
	if reply := s.Ask("AXFR test", plugintest.TCP); len(reply.Answer) != 10_002 {
		t.Errorf("got %d records", len(reply.Answer))
	}
}

func TestNotifiesAtStartAndOnChange(t *testing.T) {
	secondary, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer secondary.Close()
	_ = secondary.SetDeadline(time.Now().Add(plugintest.Patience))
	answer := func(rcode int) {
		t.Helper()
		packet, m := make([]byte, 512), new(dns.Msg)
		n, from, err := secondary.ReadFrom(packet)
		if err != nil || m.Unpack(packet[:n]) != nil || m.Opcode != dns.OpcodeNotify || m.Question[0].Name != "test." {
			t.Fatalf("got %v: %v", m, err)
		}
		packet, _ = new(dns.Msg).SetRcode(m, rcode).Pack()
		_, _ = secondary.WriteTo(packet, from)
	}
	s := serve(t, "", "file db test other {\nreload 1ms\n}\ntransfer test {\nto "+secondary.LocalAddr().String()+"\nsource 127.0.0.1\n}")
	answer(dns.RcodeSuccess)
	zonetest.Write(t, "db", zonetest.Text(8, ""))
	for range 3 {
		answer(dns.RcodeRefused)
	}
	plugintest.Eventually(t, "it gives up", func() bool {
		return strings.Contains(s.Log(), "did not accept the NOTIFY for zone test.: it answered REFUSED")
	})
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"nobody":      {"", `Corefile:2: transfer: names nobody to transfer to; give it a block with "to ADDRESS", or "to *" for anyone`},
		"network":     {"to 10.0.0.0/8", `Corefile:3: transfer: to: "10.0.0.0/8" is not an IP address; write ADDRESS, ADDRESS:PORT or *; for a network, use "to *" and acl`},
		"all forms":   {"to 192.0.2.1 192.0.2.1:54 ::1\nto [::1]:54 *", ""},
		"two sources": {"to *\nsource ::1\nsource ::2", "Corefile:5: transfer: source: can stand only once"},
	} {
		if got := plugintest.Problems(". {\ntransfer {\n"+c.lines+"\n}\n}", transfer.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
