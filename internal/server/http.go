package server

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/udp"
)

// maxHTTPClients is shared fairly, so that no pod can use up the memory or keep the kubelet's probes out.
const maxHTTPClients = 64

// httpListener serves the endpoints at one address.
type httpListener struct {
	net.Listener
	server *http.Server
	routes atomic.Pointer[httpRoutes]
	gate   fair.Gate[httpConn]
}

type httpRoutes struct {
	mux *http.ServeMux
	tls *tls.Config
}

func listenHTTP(address string) (*httpListener, error) {
	listener, err := (&net.ListenConfig{Control: udp.SharePort}).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	l := &httpListener{Listener: listener}
	l.gate.Places = maxHTTPClients
	l.server = &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { l.routes.Load().mux.ServeHTTP(w, r) }),
		ReadTimeout: 5 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 5 * time.Second, MaxHeaderBytes: 16 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // It would write clients' failed handshakes to a stream that can block.
	}
	return l, nil
}

func (l *httpListener) serve(endpoints []plugin.Endpoint, secure *tls.Config) {
	mux, seen := http.NewServeMux(), map[string]bool{}
	for _, endpoint := range endpoints {
		if !seen[endpoint.Pattern] {
			seen[endpoint.Pattern] = true
			mux.Handle(endpoint.Pattern, endpoint.Handler)
		}
	}
	if l.routes.Swap(&httpRoutes{mux, secure}) == nil {
		go func() { _ = l.server.Serve(l) }() // It ends with close.
	}
}

// Accept implements net.Listener.
func (l *httpListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &httpConn{Conn: conn, gate: &l.gate}
		remote, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
		loser := l.gate.Enter(&c.place, c, remote.Addr(), clock.Now())
		if loser != nil {
			_ = loser.Close()
		}
		if secure := l.routes.Load().tls; loser != c && secure != nil {
			return tls.Server(c, secure), nil
		} else if loser != c {
			return c, nil
		}
	}
}

func (l *httpListener) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _, _ = l.server.Shutdown(ctx), l.server.Close(), l.Close()
}

type httpConn struct {
	net.Conn
	gate  *fair.Gate[httpConn]
	place fair.Place[httpConn]
}

func (c *httpConn) Close() error {
	c.gate.Leave(&c.place)
	return c.Conn.Close()
}
