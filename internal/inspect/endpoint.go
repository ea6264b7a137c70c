package inspect

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/keeldns/keeldns/internal/logging"
)

const (
	maxConnections = 16
	// maxRequest fits any query that a resolver sends.
	maxRequest = 16 << 10
	// patience bounds each read and write, and is longer than a forward line goes on trying.
	patience = 15 * time.Second
	// retryEvery is how soon a node agent has the port once its predecessor has gone.
	retryEvery = time.Second
)

// Options say where an Endpoint listens, and for whom.
type Options struct {
	Port uint16
	// RootOnly turns away the server's own user too. In a pod that is an image's usual one, which others on a host's
	// network may have, and the container runtime forwards ports as root.
	RootOnly bool
	Log      logging.Logger
}

// Endpoint serves a Subject on loopback.
type Endpoint struct {
	Options
	subject Subject
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Listen returns an Endpoint. If it cannot have the port, it says so and goes on trying.
func Listen(subject Subject, options Options) *Endpoint {
	e := &Endpoint{Options: options, subject: subject}
	var ctx context.Context
	ctx, e.stop = context.WithCancel(context.Background())
	listener, err := e.listen()
	if err != nil {
		e.Log.Infof("explain and top cannot reach this server until port %d is free; -%s gives it another", e.Port, PortFlag)
	}
	e.running.Go(func() {
		for err != nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(retryEvery):
				listener, err = e.listen()
			}
		}
		e.serve(ctx, listener)
	})
	return e
}

// listen does not share the port, so that a client always knows which process it has.
func (e *Endpoint) listen() (net.Listener, error) { return net.Listen("tcp4", Local(e.Port).String()) }

// Local is where an Endpoint listens.
func Local(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

// Close ends the Endpoint and its connections.
func (e *Endpoint) Close() {
	e.stop()
	e.running.Wait()
}

func (e *Endpoint) serve(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler:     NewHandler(e.subject),
		ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: patience, MaxHeaderBytes: 4 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // It would write to a stream that can block.
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(netutil.LimitListener(doorman{listener, e.RootOnly}, maxConnections)) // It ends with Close.
}
