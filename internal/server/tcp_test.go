package server_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/upstream/upstreamtest"
)

func (h *harness) dial() *dns.Conn {
	conn, err := net.Dial("tcp", h.dns)
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(plugintest.Patience))
	return &dns.Conn{Conn: conn}
}

func framed(names ...string) (stream []byte) {
	for _, name := range names {
		packet, _ := query(name).Pack()
		stream = append(append(stream, 0, byte(len(packet))), packet...)
	}
	return stream
}

func expectClosed(t *testing.T, conn *dns.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn.Conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

func TestASlowQueryHoldsUpNoneBehindIt(t *testing.T) {
	_, forward, release := slowUpstream(t)
	conn := start(t, says("192.0.2.1"), forward).dial()
	_, _ = conn.Conn.Write(framed(append([]string{"slow.test"}, slices.Repeat([]string{"a.test"}, 500)...)...))
	_ = conn.Conn.(*net.TCPConn).CloseWrite()
	for i := range 500 {
		if got := brief(conn.ReadMsg()); got != "192.0.2.1" {
			t.Fatalf("reply %d: %s", i, got)
		}
	}
	if release(); brief(conn.ReadMsg()) != "192.0.2.99" {
		t.Error("the slow reply did not come")
	}
}

func TestQueriesMayComeByteByByte(t *testing.T) {
	conn := start(t, says("192.0.2.1")).dial()
	for _, b := range append([]byte{0, 0, 0, 1, 7}, framed("a.test", "a.test")...) { // Two scraps come first.
		_, _ = conn.Conn.Write([]byte{b})
		time.Sleep(time.Millisecond)
	}
	if first, second := brief(conn.ReadMsg()), brief(conn.ReadMsg()); first != "192.0.2.1" || second != first {
		t.Errorf("got %s and %s", first, second)
	}
}

func TestConnectionsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		timeouts string
		sends    []byte
		replies  int
	}{
		"without a query":       {"read 1s\nidle 1h", []byte{0}, 0},
		"when idle":             {"read 1h\nidle 1s", framed("a.test"), 1},
		"at the most queries":   {"idle 1h\nmaxtcpqueries 3", framed(slices.Repeat([]string{"a.test"}, 100)...), 3},
		"on an oversized query": {"read 1h", []byte{0xff, 0xff, 0}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conn := start(t, says("192.0.2.1"), "timeouts {\n"+c.timeouts+"\n}").dial()
			_, _ = conn.Conn.Write(c.sends)
			for range c.replies {
				if got := brief(conn.ReadMsg()); got != "192.0.2.1" {
					t.Fatalf("got %s", got)
				}
			}
			if reply, err := conn.ReadMsg(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("got %s", brief(reply, err))
			}
		})
	}
}

func TestTheOldestConnectionMakesRoom(t *testing.T) {
	h := prepare(t)
	h.options.Budget.Connections = 3
	h.write(says("192.0.2.1"), "prometheus HTTP", "timeouts {\nread 1h\n}")
	h.mustStart()
	oldest := h.dial()
	h.dial()
	h.dial()
	h.awaitMetric("keeldns_tcp_connections 3")
	h.expect("a.test", "192.0.2.1")
	expectClosed(t, oldest)
	h.awaitMetric(`keeldns_tcp_connections_cut_total{reason="too_many"} 1`)
}

// bigName returns a directive that gives big.test so many addresses.
func bigName(addresses int) string {
	var hosts strings.Builder
	for i := range addresses {
		fmt.Fprintf(&hosts, "10.0.%d.%d big.test\n", i/256, i%256)
	}
	return "hosts /dev/null {\n" + hosts.String() + "}"
}

func TestClientsThatDoNotReadAreCut(t *testing.T) {
	for name, c := range map[string]struct {
		write         string
		backlog, cuts int
	}{"after the timeout": {"1s", 1 << 30, 4}, "sooner when they hold too much": {"1h", 40000, 3}} {
		t.Run(name, func(t *testing.T) {
			h := prepare(t)
			h.options.Budget.Backlog = c.backlog
			h.write(bigName(1000), "prometheus HTTP", "timeouts {\nwrite "+c.write+"\n}")
			h.mustStart()
			for range 4 {
				_, _ = h.dial().Conn.Write(framed(slices.Repeat([]string{"big.test"}, 500)...))
			}
			h.awaitMetric(fmt.Sprint(`keeldns_tcp_connections_cut_total{reason="slow_reader"} `, c.cuts))
			if got := h.ask("tcp", "big.test"); !strings.HasPrefix(got, "10.0.") {
				t.Errorf("a client that reads got %s", got)
			}
		})
	}
}

func TestRepliesThatComeLateMustBeTakenInTimeToo(t *testing.T) {
	gate := make(chan struct{})
	up := upstreamtest.Start(t, func(query *dns.Msg, network string) *dns.Msg {
		<-gate
		return upstreamtest.Says(dns.RcodeSuccess, slices.Repeat([]string{"300 A 192.0.2.99"}, 1000)...)(query, network)
	})
	h := prepare(t)
	h.options.Budget.Backlog = 1 << 30
	h.write("forward . "+up.Address+" {\nread_timeout 1m\n}", "prometheus HTTP", "timeouts {\nidle 1h\nwrite 1s\n}")
	h.mustStart()
	_, _ = h.dial().Conn.Write(framed(slices.Repeat([]string{"big.test"}, 40)...))
	h.awaitMetric("keeldns_forward_pending_queries 40")
	close(gate)
	h.awaitMetric(`keeldns_tcp_connections_cut_total{reason="slow_reader"} 1`)
}

func TestAQueryBehindAStalledReplyGetsTheCorefileOfItsTime(t *testing.T) {
	const bigReplies = 15
	h := start(t, bigName(2000), says("192.0.2.1"), "timeouts {\nwrite 1h\n}")
	conn := h.dial()
	_, _ = conn.Conn.Write(framed(append(slices.Repeat([]string{"big.test"}, bigReplies), "a.test")...))
	_, _ = conn.ReadMsg()
	if h.write(bigName(2000), says("192.0.2.2")); h.Reload() != nil {
		t.Fatal("cannot reload")
	}
	for range bigReplies - 1 {
		_, _ = conn.ReadMsg()
	}
	if got := brief(conn.ReadMsg()); got != "192.0.2.2" {
		t.Errorf("got %s", got)
	}
}
