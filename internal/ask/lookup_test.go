package ask

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
)

// serveUDP answers as the first label of a name says.
func serveUDP(t *testing.T) netip.AddrPort {
	var lateAsked atomic.Bool
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply, q := new(dns.Msg).SetReply(query), query.Question[0]
		header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET}
		switch name := strings.TrimSuffix(q.Name, ".test."); {
		case name == "silent":
			return
		case name == "servfail", name == "late" && !lateAsked.Swap(true):
			reply.Rcode = dns.RcodeServerFailure
		case name == "refused":
			reply.Rcode = dns.RcodeRefused
		case name == "big":
			reply.Truncated = true
		case (name == "four" || name == "late") && q.Qtype == dns.TypeA:
			reply.Answer = []dns.RR{&dns.A{Hdr: header, A: net.IP{192, 0, 2, 4}}}
		case name == "six" && q.Qtype == dns.TypeAAAA:
			reply.Answer = []dns.RR{&dns.AAAA{Hdr: header, AAAA: net.ParseIP("2001:db8::6")}}
		case name != "four" && name != "six":
			reply.Rcode = dns.RcodeNameError
		}
		_ = w.WriteMsg(reply) // The look-up fails without it.
	})
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() { _ = (&dns.Server{PacketConn: conn, Handler: handler}).ActivateAndServe() }()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort()
}

func TestAwait(t *testing.T) {
	server := serveUDP(t)
	for name, c := range map[string]struct{ want, found, failure string }{
		"an address":         {want: "four.test", found: "192.0.2.4"},
		"only IPv6":          {want: "six.test", found: "2001:db8::6"},
		"the search path":    {want: "four=192.0.2.4", found: "192.0.2.4"},
		"at the second try":  {want: "late.test", found: "192.0.2.4"},
		"a truncated reply":  {want: "big.test", found: "too large"},
		"another address":    {want: "four.test=192.0.2.5", failure: "it is 192.0.2.4, not 192.0.2.5"},
		"the other family":   {want: "six.test=192.0.2.4", failure: "the name exists, but has no such address"},
		"no such name":       {want: "none.test", failure: "no such name (NXDOMAIN)"},
		"a failing server":   {want: "servfail.test", failure: "SERVFAIL: no upstream answers"},
		"a refusing server":  {want: "refused.test", failure: "REFUSED: no server block"},
		"a server is silent": {want: "silent.test", failure: "no reply"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want, err := ParseWant(c.want)
			if err != nil {
				t.Fatal(err)
			}
			limit := time.Minute
			if c.failure != "" {
				limit = time.Second
			}
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			found, err := Lookup{server, []Network{OverUDP}, []Want{want}, dns.ClientConfig{Search: []string{"test"}, Ndots: 1}}.Await(ctx)
			got := strings.Join(found, "\n")
			if (err != nil) != (c.failure != "") {
				t.Fatalf("got %q and %v", got, err)
			} else if err != nil {
				got = err.Error()
			}
			if line := want.Name + " over UDP at " + server.String() + ": " + c.found + c.failure; !strings.HasPrefix(got, line) {
				t.Errorf("got %q, want %q", got, line)
			}
		})
	}
}

func TestUntilKeepsTheErrorThatSaysMore(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tries := 0
	err := Until(ctx, func(context.Context) error {
		if tries++; tries == 1 {
			return errors.New("not yet")
		}
		cancel()
		return ctx.Err()
	})
	if err == nil || err.Error() != "not yet" {
		t.Errorf("got %v", err)
	}
}

func FuzzParseWant(f *testing.F) {
	for _, seed := range []string{"a.example.org", "a=192.0.2.1", "a=::1", "", "=", "a..b", "a\x1b[2J", "a=b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := ParseWant(text)
		if err == nil && (want.Name == "" || strings.ContainsAny(want.Name, " \n\x1b") || want.Address.IsValid() != strings.Contains(text, "=")) {
			t.Errorf("%q is read as %+v", text, want)
		}
	})
}
