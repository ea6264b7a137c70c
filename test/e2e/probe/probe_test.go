package probe

import (
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"
)

func TestCount(t *testing.T) {
	// Each letter is a query, 10 ms after the one before: right, lost or wrong.
	for name, c := range map[string]struct {
		fates string
		want  Count
	}{
		"no failure":         {"rrr", Count{Sent: 3}},
		"the longer of two":  {"rlrlwlr", Count{Sent: 7, Lost: 3, Wrong: 1, Outage: 30 * time.Millisecond, FirstFailure: "i/o timeout"}},
		"failing to the end": {"rwl", Count{Sent: 3, Lost: 1, Wrong: 1, Outage: 20 * time.Millisecond, FirstFailure: "wrong answer"}},
	} {
		t.Run(name, func(t *testing.T) {
			var queries []*query
			now := time.Now()
			for _, fate := range c.fates {
				queries = append(queries, &query{sent: now, err: map[rune]error{'l': os.ErrDeadlineExceeded, 'w': errWrong}[fate]})
				now = now.Add(10 * time.Millisecond)
			}
			if diff := cmp.Diff(c.want, count(queries, now)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRunSeesEachFailureAndNeverAsksTwice(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var (
		mu      sync.Mutex
		asked   = map[string]int{}
		dropped int
		stop    = make(chan struct{})
		enough  = sync.OnceFunc(func() { close(stop) })
	)
	server := &dns.Server{PacketConn: conn, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
		mu.Lock()
		defer mu.Unlock()
		name, address := question.Question[0].Name, net.IP{192, 0, 2, 1}
		if asked[name]++; len(asked) >= 12 {
			enough()
		}
		switch {
		case strings.HasPrefix(name, "lost."):
			dropped++
			return
		case strings.HasPrefix(name, "wrong."):
			address[3]++
		}
		reply := new(dns.Msg).SetReply(question)
		reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address}}
		_ = w.WriteMsg(reply) // The counts would show it.
	})}
	go func() { _ = server.ActivateAndServe() }() // It ends with an error when the socket is closed.
	defer conn.Close()

	plan := Plan{Server: conn.LocalAddr().String(), Rate: 100}
	for _, name := range []string{"right.*.", "lost.*.", "wrong.*."} {
		plan.Targets = append(plan.Targets, Target{name, netip.MustParseAddr("192.0.2.1")})
	}
	report, err := Run(plan, stop)
	if err != nil {
		t.Fatal(err)
	}
	for kind, c := range map[string]Count{"fresh": report.Fresh, "long-lived": report.LongLived} {
		if c.Sent < 6 || c.Lost != (c.Sent+1)/3 || c.Wrong != c.Sent/3 {
			t.Errorf("%s sockets: %s", kind, c)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if sent, lost := report.Fresh.Sent+report.LongLived.Sent, report.Fresh.Lost+report.LongLived.Lost; len(asked) != sent || dropped != lost {
		t.Errorf("%d sent and %d lost, but the server saw %d names and dropped %d queries", sent, lost, len(asked), dropped)
	}
}
