package host

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// PortRefused reports whether another program keeps the agent from listening on a port of its addresses, as a dnsmasq
// does that listens on all of them. Another agent does not, since agents share their ports.
func (l Layout) PortRefused(port uint16) bool {
	return l.inUse(port, unix.SO_REUSEADDR, unix.SO_REUSEPORT)
}

// Listening reports whether any process listens where the agent would.
func (l Layout) Listening() bool { return l.inUse(l.ListenPort, unix.SO_REUSEADDR) }

// Abandoned reports whether nobody has a socket at an address. An agent closes its UDP sockets after their last replies.
func (l Layout) Abandoned(address netip.Addr) bool {
	return !errors.Is(tryBind(unix.SOCK_DGRAM, netip.AddrPortFrom(address, l.ListenPort), nil), unix.EADDRINUSE)
}

func (l Layout) inUse(port uint16, options ...int) bool {
	for _, address := range l.Addresses {
		if errors.Is(tryBind(unix.SOCK_STREAM, netip.AddrPortFrom(address, port), options), unix.EADDRINUSE) {
			return true
		}
	}
	return false
}

// tryBind never listens, so that over TCP it takes no client from those that share the port.
func tryBind(kind int, address netip.AddrPort, options []int) error {
	var (
		family               = unix.AF_INET6
		local  unix.Sockaddr = &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
	)
	if address.Addr().Is4() {
		family, local = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err := unix.Socket(family, kind, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for _, option := range options {
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, 1); err != nil {
			return err
		}
	}
	return unix.Bind(fd, local)
}
