package inspect

import (
	"errors"
	"net"
	"os"
	"testing"
)

func TestOwnerOf(t *testing.T) {
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(Local(0)))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	client, server := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	if user, err := ownerOf(client, server); user != os.Geteuid() || err != nil {
		t.Errorf("got user %d: %v", user, err)
	}
	conn.Close()
	if _, err := ownerOf(client, server); !errors.Is(err, errNoSocket) {
		t.Errorf("a closed socket, which Linux lists as root's, gives %v", err)
	}
}
