// Package udp moves datagrams in batches: a Socket for serving, and a Poller with Conns for asking others.
//
// On Linux it makes its own system calls. Its sockets are not in Go's network poller, which would wake a thread for every
// datagram sent. Elsewhere, or with the build tag "portable", it uses package net, one datagram at a time.
package udp

import (
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/task"
)

const (
	// MaxQuery is the largest datagram that a Socket reads whole; CoreDNS's is 512 bytes.
	MaxQuery = 1232
	// MaxReply is the largest that a Conn reads whole.
	MaxReply = 4096
)

// Datagram is a packet that a Socket has received. Addresses are never IPv4-mapped.
type Datagram struct {
	Data          []byte
	Remote, Local netip.AddrPort
	// Reply, if not empty, is sent back by Batch.Answer.
	Reply []byte
}

// Receiver gets what arrives on a Conn: a packet, which it must not keep, or an error such as a closed port.
type Receiver func(packet []byte, err error, turn *task.Turn)

// SharePort is a Control function for package net. It lets sockets share a port, as a server's do with each other
// and with those of its successor.
func SharePort(_, _ string, conn syscall.RawConn) (err error) {
	if controlErr := conn.Control(func(fd uintptr) { err = sharePort(int(fd)) }); controlErr != nil {
		return controlErr
	}
	return err
}

func sharePort(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) }

func unmapped(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}
