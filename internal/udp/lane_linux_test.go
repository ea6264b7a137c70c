//go:build !portable

package udp_test

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/udp"
)

func next(t *testing.T, batch *udp.Batch, want string) *udp.Datagram {
	t.Helper()
	got, err := batch.Read()
	if err != nil || len(got) != 1 || string(got[0].Data) != want {
		t.Fatalf("read %+v, %v, want %q", got, err, want)
	}
	return &got[0]
}

func TestALaneTakesOneClientsDatagramsUntilItStops(t *testing.T) {
	for name, bound := range map[string]netip.Addr{"on all addresses": {}, "on one": netip.MustParseAddr("127.0.0.1")} {
		t.Run(name, func(t *testing.T) {
			socket := listen(t, bound)[0]
			local, client := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), socket.Port()), netip.MustParseAddr("127.0.0.7")
			send := func(from netip.Addr, text string) net.Conn {
				conn, err := net.DialUDP("udp", &net.UDPAddr{IP: from.AsSlice()}, net.UDPAddrFromAddrPort(local))
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { conn.Close() })
				_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
				_, _ = conn.Write([]byte(text))
				return conn
			}
			lane, err := socket.Lane(client, local, 1<<16)
			if err != nil {
				t.Fatal(err)
			}
			defer lane.Close()
			shared, own, reply := socket.NewBatch(), lane.NewBatch(), make([]byte, 16)
			for range 10 { // Each time from other ports.
				conn := send(client, "flood")
				send(client.Next(), "other")
				next(t, shared, "other")
				next(t, own, "flood").Reply = []byte("answer")
				own.Answer()
				if n, err := conn.Read(reply); string(reply[:n]) != "answer" {
					t.Fatalf("got %q, %v", reply[:n], err)
				}
			}

			send(client, "gone").Close()
			next(t, own, "gone").Reply = []byte("unwanted")
			own.Answer()
			if got, err := own.Read(); len(got) > 0 || err != nil {
				t.Errorf("after a reply to a closed port, read %+v, %v", got, err)
			}

			lane.Stop()
			send(client, "back")
			next(t, shared, "back")
		})
	}
}

func TestOnlyAQueueThatIsFillingUpIsCrowded(t *testing.T) {
	for name, c := range map[string]struct {
		datagrams int
		want      bool
	}{"a burst": {140, false}, "a flood": {2000, true}} {
		t.Run(name, func(t *testing.T) {
			socket := listen(t, netip.MustParseAddr("127.0.0.1"))[0]
			conn, batch, crowded := dial(t, "127.0.0.1", socket.Port()), socket.NewBatch(), false
			for range c.datagrams {
				_, _ = conn.Write([]byte("query"))
			}
			for range 4 {
				if _, err := batch.Read(); err != nil {
					t.Fatal(err)
				}
				crowded = crowded || batch.Crowded()
			}
			if crowded != c.want {
				t.Errorf("got %t", crowded)
			}
		})
	}
}
