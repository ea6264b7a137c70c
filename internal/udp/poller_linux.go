//go:build !portable

package udp

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/quiet"
	"github.com/keeldns/keeldns/internal/task"
)

// Poller reads from any number of Conns on one thread.
type Poller struct {
	epoll descriptor
	pacer *quiet.Pacer
	alarm int // An eventfd that ends Run.

	mu    sync.Mutex
	conns map[int32]*Conn
}

// NewPoller returns a Poller, which must then be Run.
func NewPoller() (*Poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &Poller{epoll: descriptor{fd: epoll}, conns: map[int32]*Conn{}}
	if p.alarm, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		p.epoll.Close()
		return nil, os.NewSyscallError("eventfd", err)
	}
	if err = p.watch(p.alarm); err == nil {
		p.pacer, err = quiet.NewPacer(epoll)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *Poller) close() {
	p.epoll.Close()
	_ = unix.Close(p.alarm)
}

func (p *Poller) watch(fd int) error {
	p.epoll.mu.RLock()
	defer p.epoll.mu.RUnlock()
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.epoll.fd, unix.EPOLL_CTL_ADD, fd, &event))
}

// Run calls the Receivers, one at a time, until ctx ends.
func (p *Poller) Run(ctx context.Context) {
	defer p.close()
	defer p.pacer.Close()
	context.AfterFunc(ctx, func() { _, _ = unix.Write(p.alarm, []byte{1, 0, 0, 0, 0, 0, 0, 1}) })
	var (
		turn      task.Turn
		events    [16]unix.EpollEvent
		headers   [batchSize]mmsghdr
		envelopes [batchSize]envelope
		buffers   = new([batchSize][MaxReply]byte)
	)
	for i := range headers {
		envelopes[i].attach(&headers[i], buffers[i][:], 0)
	}
	for datagrams := 0; ; {
		p.pacer.Await(datagrams)
		datagrams = 0
		ready, _ := unix.EpollWait(p.epoll.fd, events[:], -1) // Only a signal can interrupt it.
		for _, event := range events[:max(ready, 0)] {
			if int(event.Fd) == p.alarm {
				return
			}
			p.mu.Lock()
			c := p.conns[event.Fd]
			p.mu.Unlock()
			if c == nil {
				continue
			}
			n, err := c.socket.mmsg(unix.SYS_RECVMMSG, headers[:], unix.MSG_DONTWAIT)
			if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EBADF) {
				c.receive(nil, os.NewSyscallError("read", err), &turn)
			}
			for i := range n {
				c.receive(buffers[i][:headers[i].length], nil, &turn)
			}
			turn.End()
			datagrams += n
		}
	}
}

// Conn is a socket with a random port that talks to one peer. The kernel drops what others send to it.
type Conn struct {
	poller  *Poller
	socket  descriptor
	number  int32
	receive Receiver
	queries outbox
}

// Dial opens a Conn. The source may be the zero Addr.
func (p *Poller) Dial(remote netip.AddrPort, source netip.Addr, receive Receiver) (*Conn, error) {
	fd, err := openSocket(remote.Addr())
	if err != nil {
		return nil, err
	}
	c := &Conn{poller: p, socket: descriptor{fd: fd}, number: int32(fd), receive: receive}
	p.mu.Lock()
	p.conns[c.number] = c
	p.mu.Unlock()
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 1<<18) // Room for the replies to a burst.
	if source.IsValid() {
		err = os.NewSyscallError("bind", unix.Bind(fd, sockaddr(netip.AddrPortFrom(source, 0))))
	}
	if err == nil {
		err = os.NewSyscallError("connect", unix.Connect(fd, sockaddr(remote)))
	}
	if err == nil {
		err = p.watch(fd)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Local is the Conn's own address.
func (c *Conn) Local() netip.AddrPort {
	c.socket.mu.RLock()
	defer c.socket.mu.RUnlock()
	return boundAddress(c.socket.fd)
}

// Queue adds a datagram to those for the next Flush.
func (c *Conn) Queue(packet []byte) { c.queries.add(packet, netip.AddrPort{}, netip.AddrPort{}) }

// Flush sends the queued datagrams without blocking. The Receiver hears of a failure.
func (c *Conn) Flush() {
	var err error
	c.queries.flush(func(headers []mmsghdr) {
		for n := 0; len(headers) > 0 && err == nil; headers = headers[n:] {
			n, err = c.socket.mmsg(unix.SYS_SENDMMSG, headers, unix.MSG_DONTWAIT)
		}
	})
	if err != nil {
		c.receive(nil, os.NewSyscallError("write", err), nil)
	}
}

// Close closes the Conn. Its Receiver may still get what had been read.
func (c *Conn) Close() {
	c.poller.mu.Lock()
	if c.poller.conns[c.number] == c {
		delete(c.poller.conns, c.number)
	}
	c.poller.mu.Unlock()
	c.socket.Close()
}
