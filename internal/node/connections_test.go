//go:build e2e && linux

package node_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/udp"
)

// connect opens a TCP connection from the pod, on a port that others may share. Zero is any port.
func (w *world) connect(port int, server string) *client {
	w.t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{Port: port}, Timeout: patience, Control: udp.SharePort}
	var (
		conn net.Conn
		err  error
	)
	w.pod.do(func() { conn, err = dialer.Dial("tcp", net.JoinHostPort(server, "53")) })
	must(w.t, err)
	c := &client{network: "tcp", server: server, timeout: 3 * time.Second, conn: &dns.Conn{Conn: conn}}
	w.t.Cleanup(c.close)
	return c
}

// loseHeartbeats lets the lease of an address end while the agent goes on answering, until restore is called.
func (w *world) loseHeartbeats(address string) (restore func()) {
	w.t.Helper()
	w.node.sh("nft 'table ip lost { chain in { type filter hook input priority 0; ip saddr " + address + " udp dport 53 udp length 20 drop; }; }'")
	return func() { w.node.sh("nft delete table ip lost") }
}

func TestAConnectionOutlastsItsLease(t *testing.T) {
	const prompt = 200 * time.Millisecond // A client that is slower to ask may be reset.
	w := newWorld(t)
	w.agent(everything)
	eventually(t, "a client connects under the lease and promptly asks after it", func() bool {
		w.await(byAgent, own)
		defer w.loseHeartbeats(own)()
		var (
			last   *client
			opened time.Time
		)
		eventually(t, "the lease ends", func() bool {
			now := time.Now()
			c := w.connect(0, own)
			if w.pod.ask("udp", own, "who.test", time.Second) == byCentral {
				return true
			}
			last, opened = c, now
			return false
		})
		if last == nil {
			return false
		}
		got := last.ask("who.test")
		judged := time.Since(opened) < prompt
		if judged && got != byAgent {
			t.Errorf("got %s, want %s", got, byAgent)
		}
		return judged
	})
}

// Linux gives one port to several connections, if they go to different addresses.
func TestConnectionsFromOnePortAreSteeredApart(t *testing.T) {
	const port = 20000
	w := newWorld(t)
	w.agent(everything)
	w.loseHeartbeats(own)
	w.await(byCentral, own)
	leased, lapsed := w.connect(port, kubeDNS), w.connect(port, own)
	if got := leased.ask("who.test"); got != byAgent {
		t.Errorf("under the lease: got %s, want %s", got, byAgent)
	}
	if got := lapsed.ask("who.test"); got != byCentral {
		t.Errorf("without one: got %s, want %s", got, byCentral)
	}
}

// On a starved node a heartbeat's reply renews the lease after the agent has given up on it.
func TestStopsOnlyAfterALeaseThatItDidNotNotice(t *testing.T) {
	w := newWorld(t)
	agent := w.agent(everything)
	load := w.startLoad(own, kubeDNS)
	w.node.sh("nft 'table inet late { chain in { type filter hook input priority 0; udp sport 53 udp length 20 @th,64,16 0x6b01 drop; }; }'")
	eventually(t, "it takes its leases for lost", func() bool { return strings.Count(agent.log(), "gives way") == 3 })
	agent.stop(unix.SIGTERM)
	load.expectNoLoss()
}
