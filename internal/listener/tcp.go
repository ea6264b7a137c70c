package listener

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/udp"
)

// Terms is how a TCP listener treats its connections.
type Terms struct {
	// TLS is nil for plain TCP.
	TLS *tls.Config
	// Read bounds the wait for the first query, Idle for each later one, and Write for the client to take replies.
	Read, Idle, Write time.Duration
	// MaxQueries, if not zero, closes a connection after so many.
	MaxQueries int
}

// TCP serves one address over TCP or TLS.
type TCP struct {
	engine      *replies.Engine
	log         logging.Logger
	connections *Connections
	listener    *net.TCPListener
	served      atomic.Pointer[tcpService]
	stopping    context.Context
	stop        context.CancelFunc
	running     sync.WaitGroup
}

type tcpService struct {
	*replies.Service
	Terms
}

// ListenTCP binds an address, where the zero Addr stands for all. Clients wait there until Serve.
func ListenTCP(address netip.AddrPort, engine *replies.Engine, connections *Connections, log logging.Logger) (*TCP, error) {
	text := address.String()
	if !address.Addr().IsValid() {
		text = ":" + strconv.Itoa(int(address.Port()))
	}
	// Idle connections are closed long before keep-alives would matter.
	config := net.ListenConfig{Control: prepare, KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", text)
	if err != nil {
		return nil, err
	}
	t := &TCP{engine: engine, log: log, connections: connections, listener: listener.(*net.TCPListener)}
	preferSuccessor(t.listener)
	t.stopping, t.stop = context.WithCancel(context.Background())
	return t, nil
}

// socketBuffer keeps the kernel from holding megabytes, at the pod's cost, for a client that does not read.
const socketBuffer = 16 << 10

// prepare sets the options of a listening socket, whose buffer sizes its connections inherit.
func prepare(network, address string, conn syscall.RawConn) error {
	return errors.Join(udp.SharePort(network, address, conn), conn.Control(func(fd uintptr) {
		for _, option := range []int{syscall.SO_SNDBUF, syscall.SO_RCVBUF} {
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, option, socketBuffer) // The system's own size works too.
		}
	}))
}

// Serve answers queries with a Service from now on, on the connections that are open too.
func (t *TCP) Serve(service *replies.Service, terms Terms) {
	if t.served.Swap(&tcpService{service, terms}) == nil {
		t.running.Go(t.accept)
	}
}

// Close answers the queries that have come in, and then closes the connections.
func (t *TCP) Close() {
	// Closing the listener would reset the connections that the kernel has accepted for us.
	_ = t.listener.SetDeadline(time.Now().Add(lastCall))
	t.stop()
	t.running.Wait()
	_ = t.listener.Close() // In case it never served.
}

func (t *TCP) accept() {
	defer t.listener.Close()
	for {
		conn, err := t.listener.AcceptTCP()
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && t.stopping.Err() != nil {
			return
		} else if err != nil {
			// Most likely the process is out of descriptors.
			t.log.Errorf("Accepting a connection: %v", err)
			time.Sleep(50 * time.Millisecond)
		} else if c := newConnection(t, conn); t.connections.admit(c) {
			t.running.Go(c.serve)
		}
	}
}
