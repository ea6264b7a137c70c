//go:build !linux

package quiet

import (
	"net"
	"syscall"
)

// Conn returns conn as it is, since only Linux takes raw system calls.
func Conn(conn net.Conn) net.Conn { return conn }

// Read takes what a socket in non-blocking mode has.
func Read(fd int, p []byte) (int, error) {
	n, err := syscall.Read(fd, p)
	return max(n, 0), err
}

// Write gives a socket in non-blocking mode what it has room for.
func Write(fd int, p []byte) (int, error) {
	n, err := syscall.Write(fd, p)
	return max(n, 0), err
}
