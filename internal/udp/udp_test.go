package udp_test

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/udp"
)

func listen(t *testing.T, ip netip.Addr) []*udp.Socket {
	sockets, err := udp.Listen(netip.AddrPortFrom(ip, 0), 1, 1<<18)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range sockets {
		t.Cleanup(s.Close)
	}
	return sockets
}

func dial(t *testing.T, ip string, port uint16) net.Conn {
	conn, err := net.Dial("udp", netip.AddrPortFrom(netip.MustParseAddr(ip), port).String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	return conn
}

// A connected client takes only replies from the address that it asked.
func TestRepliesComeFromTheAddressAsked(t *testing.T) {
	sockets, second := listen(t, netip.Addr{}), "127.0.0.9"
	if runtime.GOOS != "linux" {
		second = "127.0.0.1" // Only Linux has more than one loopback address.
	}
	for i, ip := range []string{second, "::1"} {
		conn, batch := dial(t, ip, sockets[i].Port()), sockets[i].NewBatch()
		_, _ = conn.Write([]byte("query"))
		got, err := batch.Read()
		if err != nil || string(got[0].Data) != "query" || got[0].Local.String() != conn.RemoteAddr().String() || got[0].Remote.String() != conn.LocalAddr().String() {
			t.Fatalf("%s: read %+v, %v", ip, got, err)
		}
		got[0].Reply = []byte("now")
		failed := batch.Answer()
		if sockets[i].Queue([]byte("late"), got[0].Remote, got[0].Local); failed+sockets[i].Flush() > 0 {
			t.Fatalf("%s: cannot send", ip)
		}
		for _, want := range []string{"now", "late"} {
			buffer := make([]byte, 16)
			if n, err := conn.Read(buffer); string(buffer[:n]) != want {
				t.Errorf("%s: got %q, %v, want %q", ip, buffer[:n], err, want)
			}
		}
	}
}

func TestStopEndsAWaitingRead(t *testing.T) {
	socket, ended := listen(t, netip.MustParseAddr("127.0.0.1"))[0], make(chan error)
	go func() {
		_, err := socket.NewBatch().Read()
		ended <- err
	}()
	socket.Stop()
	if err := <-ended; !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
