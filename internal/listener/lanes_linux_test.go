//go:build !portable

package listener

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/replies"
)

func TestAClientThatCrowdsASocketIsAnsweredOnALane(t *testing.T) {
	var log strings.Builder
	output, registry := logging.NewOutput(&log), metrics.NewRegistry()
	// With so many sockets, each has the smallest buffer.
	u, err := ListenUDP(netip.MustParseAddrPort("127.0.0.1:0"), 16, replies.NewEngine(output.Logger(), registry, 1), output.Logger())
	if err != nil {
		t.Fatal(err)
	}
	dial := func(host byte) net.Conn {
		conn, err := net.DialUDP("udp", &net.UDPAddr{IP: net.IP{127, 0, 0, host}}, &net.UDPAddr{IP: net.IP{127, 0, 0, 1}, Port: int(u.Port())})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		return conn
	}
	withoutQuestion, flood := make([]byte, 12), dial(7) // It gets FORMERR, for which no pipeline is needed.
	for range 2000 {
		_, _ = flood.Write(withoutQuestion)
	}
	u.Serve(new(replies.Service), registry.Counters("unsent_total", "Unsent.").With())
	const warning = "127.0.0.7 asks faster than it is answered, and has a queue of its own for 10s"
	plugintest.Eventually(t, "a lane is taken", func() bool {
		u.lanes.mu.Lock()
		defer u.lanes.mu.Unlock()
		return len(u.lanes.taken) == 1
	})
	for _, host := range []byte{7, 8} {
		conn := dial(host)
		// The shared socket may still be full.
		plugintest.Eventually(t, "a reply comes", func() bool {
			_, _ = conn.Write(withoutQuestion)
			_ = conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
			_, err := conn.Read(make([]byte, 512))
			return err == nil
		})
	}
	u.Close()
	if output.Flush(); strings.Count(log.String(), warning) != 1 || len(u.lanes.taken) > 0 {
		t.Errorf("%d lanes are left, and the log says %q", len(u.lanes.taken), &log)
	}
}
