package inspect

import (
	"fmt"
	"io"
	"net"
	"time"
)

// refusalPause keeps a user who is turned away from costing the server more than a trifle.
const refusalPause = 50 * time.Millisecond

// doorman lets in only some of the users who share the loopback, as all on a host's network do.
type doorman struct {
	net.Listener
	rootOnly bool
}

func (d doorman) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil {
			return nil, err
		}
		refusal := admit(conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort(), d.rootOnly)
		if refusal == nil {
			return conn, nil
		}
		// Closing with the request unread would reset the connection before the client has the reason.
		_ = conn.SetDeadline(time.Now().Add(refusalPause))
		_, _ = conn.Read(make([]byte, 1))
		fmt.Fprintf(conn, "HTTP/1.0 403 Forbidden\r\nContent-Length: %d\r\n\r\n%s", len(refusal.Error()), refusal)
		_, _ = io.CopyN(io.Discard, conn, maxRequest)
		conn.Close()
		time.Sleep(refusalPause)
	}
}
