//go:build !portable

package udp

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/quiet"
)

const batchSize = 32

// Socket is a serving socket with one reader, which holds a thread while it is busy.
type Socket struct {
	descriptor
	local    netip.AddrPort
	wildcard bool
	stopped  atomic.Bool
	pacer    *quiet.Pacer
	late     outbox
	oversize sync.Mutex
	outlet   *Socket // What a Batch answers through: this one, unless it is a Lane.
}

// Listen opens sockets for about count readers, with so many bytes of receive buffer each if the system allows.
// An address with the zero Addr stands for all, of both families.
func Listen(address netip.AddrPort, count, buffer int) (sockets []*Socket, err error) {
	ips := []netip.Addr{address.Addr()}
	if !address.Addr().IsValid() {
		ips = []netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}
	}
	port := address.Port()
	for i, ip := range ips {
		for range count {
			s, err := listen(netip.AddrPortFrom(ip, port), buffer, len(ips) > 1)
			if i > 0 && errors.Is(err, unix.EAFNOSUPPORT) {
				break // The kernel has no IPv6.
			} else if err != nil {
				for _, s := range sockets {
					s.Close()
				}
				return nil, err
			}
			sockets, port = append(sockets, s), s.local.Port()
		}
	}
	return sockets, nil
}

func listen(address netip.AddrPort, buffer int, oneFamily bool) (*Socket, error) {
	ip := address.Addr()
	fd, err := openSocket(ip)
	if err != nil {
		return nil, err
	}
	s := &Socket{descriptor: descriptor{fd: fd}, wildcard: ip.IsUnspecified()}
	set := func(level, option, value int) { err = errors.Join(err, unix.SetsockoptInt(fd, level, option, value)) }
	err = sharePort(fd)
	set(unix.SOL_SOCKET, unix.SO_RCVBUF, buffer)
	set(unix.SOL_SOCKET, unix.SO_SNDBUF, buffer)
	if s.wildcard && ip.Is4() {
		set(unix.SOL_IP, unix.IP_PKTINFO, 1)
	} else if s.wildcard {
		set(unix.SOL_IPV6, unix.IPV6_RECVPKTINFO, 1)
	}
	if ip.Is4() {
		// A packet that must not be fragmented needs no ID, and making one is the dearest step in sending it.
		set(unix.SOL_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO)
	}
	if oneFamily && ip.Is6() {
		set(unix.SOL_IPV6, unix.IPV6_V6ONLY, 1)
	}
	if err == nil {
		err = os.NewSyscallError("bind", unix.Bind(fd, sockaddr(address)))
	}
	if err == nil {
		s.pacer, err = quiet.NewPacer(fd)
	}
	if err != nil {
		s.descriptor.Close()
		return nil, err
	}
	s.local, s.outlet = boundAddress(fd), s
	return s, nil
}

// Port is the port that the socket is bound to.
func (s *Socket) Port() uint16 { return s.local.Port() }

// Stop makes Batch.Read fail once it has given what is queued. Replies can be sent until Close.
func (s *Socket) Stop() {
	// A connected socket gets datagrams from its peer alone, so new ones go to whichever process shares the port.
	_ = unix.Connect(s.fd, sockaddr(s.local))
	s.stopped.Store(true)
	_ = unix.Shutdown(s.fd, unix.SHUT_RD) // It wakes the reader.
}

// Close closes the socket.
func (s *Socket) Close() {
	s.pacer.Close()
	s.descriptor.Close()
}

// Queue adds a reply, to be sent from the address that was asked, to those for the next Flush.
func (s *Socket) Queue(reply []byte, remote, local netip.AddrPort) {
	if !s.wildcard {
		local = netip.AddrPort{}
	}
	s.late.add(reply, remote, local)
}

// Flush sends the queued replies without blocking, and returns how many the system would not take.
func (s *Socket) Flush() (failed int) {
	s.late.flush(func(headers []mmsghdr) { failed += s.sendAll(headers) })
	return failed
}

func (s *Socket) sendAll(headers []mmsghdr) (failed int) {
	for len(headers) > 0 {
		n, err := s.send(headers)
		if err != nil {
			n, failed = 1, failed+1
		}
		headers = headers[n:]
	}
	return failed
}

// send sends some of the messages, or fails on the first.
func (s *Socket) send(headers []mmsghdr) (int, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n, err := mmsg(unix.SYS_SENDMMSG, s.fd, headers, unix.MSG_DONTWAIT)
	if !errors.Is(err, unix.EMSGSIZE) || !s.local.Addr().Is4() {
		return n, err
	}
	// The client asked for more than the path takes in one piece, and no option allows fragments for a single message.
	s.oversize.Lock()
	defer s.oversize.Unlock()
	_ = unix.SetsockoptInt(s.fd, unix.SOL_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_WANT)
	n, err = mmsg(unix.SYS_SENDMMSG, s.fd, headers, unix.MSG_DONTWAIT)
	_ = unix.SetsockoptInt(s.fd, unix.SOL_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DO)
	return n, err
}

// Batch reads from a Socket and answers on it. It belongs to one goroutine.
type Batch struct {
	socket     *Socket
	received   int
	fullInARow int
	datagrams  [batchSize]Datagram
	in, out    [batchSize]mmsghdr
	envelopes  [batchSize]envelope
	buffers    *[batchSize][MaxQuery]byte // Apart, so that the collector need not scan it.
}

// NewBatch returns a Batch for the socket.
func (s *Socket) NewBatch() *Batch {
	return &Batch{socket: s, received: batchSize, buffers: new([batchSize][MaxQuery]byte)}
}

// Read waits for datagrams, which are valid until the next Read. After Stop it ends with net.ErrClosed.
func (b *Batch) Read() ([]Datagram, error) {
	s, controlSize := b.socket, 0
	if s.wildcard {
		controlSize = int(unsafe.Sizeof(pktinfo{}))
	}
	for i := range b.received {
		b.envelopes[i].attach(&b.in[i], b.buffers[i][:], controlSize)
	}
	s.pacer.Await(b.received)
	var err error
	if b.received, err = mmsg(unix.SYS_RECVMMSG, s.fd, b.in[:], unix.MSG_WAITFORONE); err != nil && s.outlet != s {
		return nil, nil // Being connected, a lane hears of replies that its client turned away.
	} else if err != nil {
		return nil, os.NewSyscallError("recvmmsg", err)
	}
	if s.stopped.Load() && b.received == 1 && b.in[0].length == 0 {
		return nil, net.ErrClosed
	}
	for i := range b.received {
		d, e := &b.datagrams[i], &b.envelopes[i]
		d.Data, d.Remote, d.Local, d.Reply = b.buffers[i][:b.in[i].length], unmapped(e.peer.get()), s.local, nil
		if s.wildcard {
			d.Local = netip.AddrPortFrom(e.control.get().Unmap(), s.local.Port())
		}
	}
	return b.datagrams[:b.received], nil
}

// Answer sends the Reply of each datagram from the last Read, and returns how many the system would not take.
func (b *Batch) Answer() (failed int) {
	count := 0
	for i := range b.received {
		d, e, controlSize := &b.datagrams[i], &b.envelopes[i], 0
		if len(d.Reply) == 0 {
			continue
		}
		if b.socket.outlet.wildcard {
			controlSize = e.control.set(d.Local.Addr())
		}
		e.attach(&b.out[count], d.Reply, controlSize)
		count++
	}
	return b.socket.outlet.sendAll(b.out[:count])
}
