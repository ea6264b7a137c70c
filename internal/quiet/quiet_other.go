//go:build !linux

package quiet

import "net"

// Conn returns conn as it is, since only Linux takes raw system calls.
func Conn(conn net.Conn) net.Conn { return conn }
