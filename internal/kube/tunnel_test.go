package kube

import (
	"net"
	"strings"
	"testing"
)

func TestRefusalReachesReaderAndWriter(t *testing.T) {
	near, far := net.Pipe()
	conn := &tunneled{Conn: near}
	conn.failure.Store(new(failureOf(53, "in the sandbox: Connection refused")))
	far.Close()
	for name, use := range map[string]func([]byte) (int, error){"read": conn.Read, "write": conn.Write} {
		if _, err := use(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "nothing listens on port 53") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
