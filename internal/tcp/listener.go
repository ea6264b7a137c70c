// Package tcp serves connections from a few event loops.
//
// Each connection's handler is a coroutine that runs on its loop's time. A query so costs one read and one write, and
// none of the switches between threads that a goroutine for each connection brings. In return a handler must not block
// except in the methods of its Conn.
package tcp

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/udp"
)

const (
	// socketBuffer keeps the kernel from holding megabytes, at the pod's cost, for a client that does not read.
	socketBuffer = 16 << 10
	// acceptPause follows a failure to accept. Most likely the process is out of descriptors.
	acceptPause = 50 * time.Millisecond
	// lastAccepts is as many as Linux queues by default. Those left in the queue at the end are reset.
	lastAccepts = 4096
)

// Listener is a listening socket and its connections.
type Listener struct {
	address  netip.AddrPort
	loops    []*loop // The first also accepts.
	handlers handlers
	failed   func(error)
	running  sync.WaitGroup

	mu sync.Mutex
	fd int // -1 once closed.
}

// Listen binds an address, where the zero Addr stands for all, for so many loops. Clients wait there until Serve.
func Listen(address netip.AddrPort, loops int) (*Listener, error) {
	l := new(Listener)
	if err := l.bind(address); err != nil {
		return nil, err
	}
	for range loops {
		w, err := newWatcher()
		if err != nil {
			l.Close()
			return nil, err
		}
		l.loops = append(l.loops, &loop{watcher: w, conns: map[int]*Conn{}})
	}
	if err := l.loops[0].watch(l.fd, 0, readable); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// bind lets package net make the socket, and then takes it out of Go's network poller.
func (l *Listener) bind(address netip.AddrPort) error {
	text := address.String()
	if !address.Addr().IsValid() {
		text = ":" + strconv.Itoa(int(address.Port()))
	}
	config := net.ListenConfig{Control: prepare}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", text)
	if err != nil {
		return err
	}
	defer listener.Close()
	l.address = listener.Addr().(*net.TCPAddr).AddrPort()
	raw, _ := listener.(*net.TCPListener).SyscallConn() // These two fail only for a closed listener.
	_ = raw.Control(func(fd uintptr) {
		preferSuccessor(int(fd))
		l.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
	})
	return os.NewSyscallError("dup", err)
}

// prepare sets the options of a listening socket, which its connections inherit. The system's own work too.
func prepare(network, address string, conn syscall.RawConn) error {
	return errors.Join(udp.SharePort(network, address, conn), conn.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, socketBuffer)
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, socketBuffer)
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	}))
}

// Port is the port that was bound.
func (l *Listener) Port() uint16 { return l.address.Port() }

// Serve starts to run handle for each connection, which is closed when that returns. Failures to accept go to failed.
func (l *Listener) Serve(handle func(*Conn), failed func(error)) {
	l.handlers.handle, l.failed = handle, failed
	listening := l.fd
	l.running.Go(func() { l.loops[0].run(listening, l.accept) })
	for _, other := range l.loops[1:] {
		l.running.Go(func() { other.run(-1, nil) })
	}
}

// Close stops listening, and waits for the handlers to return.
func (l *Listener) Close() {
	if l.handlers.handle != nil {
		l.accept(lastAccepts)
	}
	l.mu.Lock()
	if len(l.loops) > 0 {
		l.loops[0].forget(l.fd)
	}
	_ = unix.Close(l.fd)
	l.fd = -1
	l.mu.Unlock()
	l.handlers.close()
	for _, loop := range l.loops {
		loop.end()
	}
	l.running.Wait()
	for _, loop := range l.loops {
		loop.close()
	}
}

// accept takes up to so many connections, and reports whether the socket is still listening.
func (l *Listener) accept(limit int) (listening bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; limit > 0 && l.fd >= 0; limit-- {
		fd, remote, err := acceptFrom(l.fd)
		switch {
		case err == nil:
			l.handlers.start(l.idlest().adopt(fd, addressOf(remote), l.localAddress(fd)))
		case errors.Is(err, unix.EAGAIN):
			return true
		case !errors.Is(err, unix.ECONNABORTED):
			l.pauseLocked(os.NewSyscallError("accept", err))
			return true
		}
	}
	return l.fd >= 0
}

func (l *Listener) pauseLocked(cause error) {
	l.failed(cause)
	_ = l.loops[0].watch(l.fd, readable, 0)
	time.AfterFunc(acceptPause, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.fd < 0 {
			return
		}
		if err := l.loops[0].watch(l.fd, 0, readable); err != nil {
			l.pauseLocked(err)
		}
	})
}

// idlest prefers the loop that accepts, since that one is awake.
func (l *Listener) idlest() *loop {
	best := l.loops[0]
	for _, other := range l.loops[1:] {
		if other.load.Load() < best.load.Load() {
			best = other
		}
	}
	return best
}

func (l *Listener) localAddress(fd int) netip.AddrPort {
	if !l.address.Addr().IsUnspecified() {
		return netip.AddrPortFrom(l.address.Addr().Unmap(), l.address.Port())
	}
	local, _ := syscall.Getsockname(fd)
	return addressOf(local)
}

func addressOf(address syscall.Sockaddr) netip.AddrPort {
	switch address := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *syscall.SockaddrInet6:
		ip := netip.AddrFrom16(address.Addr).Unmap()
		if address.ZoneId != 0 {
			ip = ip.WithZone(strconv.Itoa(int(address.ZoneId)))
		}
		return netip.AddrPortFrom(ip, uint16(address.Port))
	}
	return netip.AddrPort{}
}
