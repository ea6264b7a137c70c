package listener

import (
	"context"
	"crypto/tls"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/tcp"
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
	listener    *tcp.Listener
	served      atomic.Pointer[tcpService]
	stopping    context.Context
	stop        context.CancelFunc
}

type tcpService struct {
	*replies.Service
	Terms
}

// ListenTCP binds an address, where the zero Addr stands for all, for so many cores. Clients wait there until Serve.
func ListenTCP(address netip.AddrPort, cores int, engine *replies.Engine, connections *Connections, log logging.Logger) (*TCP, error) {
	listener, err := tcp.Listen(address, cores)
	if err != nil {
		return nil, err
	}
	t := &TCP{engine: engine, log: log, connections: connections, listener: listener}
	t.stopping, t.stop = context.WithCancel(context.Background())
	return t, nil
}

// Serve answers queries with a Service from now on, on the connections that are open too.
func (t *TCP) Serve(service *replies.Service, terms Terms) {
	if t.served.Swap(&tcpService{service, terms}) == nil {
		t.listener.Serve(t.handle, func(err error) { t.log.Errorf("Accepting a connection: %v", err) })
	}
}

func (t *TCP) handle(socket *tcp.Conn) {
	if c := newConnection(t, socket); t.connections.admit(c) {
		c.serve()
	}
}

// Close answers the queries that have come in, and then closes the connections.
func (t *TCP) Close() {
	if t.stop(); t.served.Load() != nil {
		time.Sleep(lastCall) // Closing the listener resets the connections that the kernel has accepted for us.
	}
	t.listener.Close()
}
