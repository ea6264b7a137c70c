//go:build !portable

package udp

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mmsghdr is an element of the argument of recvmmsg and sendmmsg.
type mmsghdr struct {
	unix.Msghdr
	length uint32
}

func mmsg(trap uintptr, fd int, headers []mmsghdr, flags int) (int, error) {
	for {
		var (
			n     uintptr
			errno unix.Errno
		)
		if flags&unix.MSG_DONTWAIT != 0 { // The scheduler need not hear of a call that cannot block.
			n, _, errno = unix.RawSyscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&headers[0])), uintptr(len(headers)), uintptr(flags), 0, 0)
		} else {
			n, _, errno = unix.Syscall6(trap, uintptr(fd), uintptr(unsafe.Pointer(&headers[0])), uintptr(len(headers)), uintptr(flags), 0, 0)
		}
		if errno == 0 {
			return int(n), nil
		} else if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// descriptor keeps a socket's number from being used after Close, when it may belong to another.
type descriptor struct {
	mu sync.RWMutex
	fd int // -1 once closed.
}

func (d *descriptor) mmsg(trap uintptr, headers []mmsghdr, flags int) (int, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return mmsg(trap, d.fd, headers, flags)
}

// Close closes the socket.
func (d *descriptor) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fd >= 0 {
		_ = unix.Close(d.fd)
		d.fd = -1
	}
}

func openSocket(ip netip.Addr) (int, error) {
	family := unix.AF_INET6
	if ip.Is4() {
		family = unix.AF_INET
	}
	fd, err := unix.Socket(family, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	return fd, os.NewSyscallError("socket", err)
}

func boundAddress(fd int) (address netip.AddrPort) {
	switch sa, _ := unix.Getsockname(fd); sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr), uint16(sa.Port))
	}
	return address
}

func sockaddr(address netip.AddrPort) unix.Sockaddr {
	if ip := address.Addr(); ip.Is4() {
		return &unix.SockaddrInet4{Addr: ip.As4(), Port: int(address.Port())}
	}
	return &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port()), ZoneId: zoneIndex(address.Addr())}
}

func zoneIndex(ip netip.Addr) uint32 {
	if ip.Zone() == "" {
		return 0
	}
	if index, err := strconv.ParseUint(ip.Zone(), 10, 32); err == nil {
		return uint32(index)
	}
	if link, err := net.InterfaceByName(ip.Zone()); err == nil {
		return uint32(link.Index)
	}
	return 0 // The system call then says what is wrong.
}

// peer has room for a socket address of either family.
type peer unix.RawSockaddrInet6

func (p *peer) port() []byte { return (*[2]byte)(unsafe.Pointer(&p.Port))[:] }

func (p *peer) inet4() *unix.RawSockaddrInet4 { return (*unix.RawSockaddrInet4)(unsafe.Pointer(p)) }

func (p *peer) get() netip.AddrPort {
	ip := netip.AddrFrom4(p.inet4().Addr)
	if p.Family == unix.AF_INET6 {
		if ip = netip.AddrFrom16(p.Addr); p.Scope_id != 0 {
			ip = ip.WithZone(strconv.Itoa(int(p.Scope_id)))
		}
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(p.port()))
}

func (p *peer) set(address netip.AddrPort) {
	if ip := address.Addr(); ip.Is4() {
		*p.inet4() = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}
	} else {
		*p = peer{Family: unix.AF_INET6, Addr: ip.As16(), Scope_id: zoneIndex(ip)}
	}
	binary.BigEndian.PutUint16(p.port(), address.Port())
}

// pktinfo is the control message that tells which address a datagram came to, or is to be sent from.
type pktinfo struct {
	unix.Cmsghdr
	inet6 unix.Inet6Pktinfo
}

func (c *pktinfo) inet4() *unix.Inet4Pktinfo { return (*unix.Inet4Pktinfo)(unsafe.Pointer(&c.inet6)) }

func (c *pktinfo) get() netip.Addr {
	if c.Level == unix.SOL_IP {
		return netip.AddrFrom4(c.inet4().Spec_dst)
	}
	return netip.AddrFrom16(c.inet6.Addr)
}

// set names no interface, so that the reply is routed like any other packet. It returns the message's size.
func (c *pktinfo) set(source netip.Addr) int {
	size := unix.SizeofInet6Pktinfo
	if source.Is4() {
		c.Level, c.Type, size = unix.SOL_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo
		*c.inet4() = unix.Inet4Pktinfo{Spec_dst: source.As4()}
	} else {
		c.Level, c.Type, c.inet6 = unix.SOL_IPV6, unix.IPV6_PKTINFO, unix.Inet6Pktinfo{Addr: source.As16()}
	}
	c.SetLen(unix.CmsgLen(size))
	return unix.CmsgSpace(size)
}

// envelope is what an mmsghdr points to.
type envelope struct {
	control pktinfo
	vector  unix.Iovec
	peer    peer
}

func (e *envelope) attach(h *mmsghdr, data []byte, controlSize int) {
	e.vector.Base = unsafe.SliceData(data)
	e.vector.SetLen(len(data))
	h.Iov, h.Name, h.Namelen = &e.vector, (*byte)(unsafe.Pointer(&e.peer)), unix.SizeofSockaddrInet6
	h.Control = (*byte)(unsafe.Pointer(&e.control))
	h.SetIovlen(1)
	h.SetControllen(controlSize)
}
