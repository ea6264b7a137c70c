package inspect

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/traffic"
)

const (
	maxConnections = 16
	// maxExplained bounds the queries under way, each of which may wait for an upstream.
	maxExplained = 4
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
	subject    Subject
	explaining chan struct{}
	audience   audience
	stop       context.CancelFunc
	running    sync.WaitGroup
}

// Listen returns an Endpoint. If it cannot have the port, it says so and goes on trying.
func Listen(subject Subject, options Options) *Endpoint {
	e := &Endpoint{Options: options, subject: subject, explaining: make(chan struct{}, maxExplained), audience: audience{subject: subject}}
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
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+aboutPath, e.serveAbout)
	mux.HandleFunc("POST "+explainPath, e.serveExplain)
	mux.HandleFunc("POST "+trafficPath, e.serveTraffic)
	server := &http.Server{
		Handler:     withoutBrowsers(http.MaxBytesHandler(mux, maxRequest)),
		ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: patience, MaxHeaderBytes: 4 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // It would write to a stream that can block.
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(netutil.LimitListener(doorman{listener, e.RootOnly}, maxConnections)) // It ends with Close.
}

// withoutBrowsers keeps web pages out, which can send requests to a workstation's loopback. A browser gives each POST
// an Origin, and the Host of a page that has rebound its name is that name.
func withoutBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, err := netip.ParseAddrPort(r.Host)
		if err != nil || !host.Addr().IsLoopback() || r.Header["Origin"] != nil {
			http.Error(w, "this port is for keeldns explain and keeldns top", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (e *Endpoint) serveAbout(w http.ResponseWriter, r *http.Request) {
	about, err := e.subject.About(r.Context())
	respond(w, about, err)
}

func (e *Endpoint) serveExplain(w http.ResponseWriter, r *http.Request) {
	var q Question
	if err := json.NewDecoder(r.Body).Decode(&q); err != nil {
		http.Error(w, "reading the question: "+err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case e.explaining <- struct{}{}:
		defer func() { <-e.explaining }()
		way, err := e.subject.Explain(r.Context(), q)
		respond(w, way, err)
	default:
		http.Error(w, "the server is explaining too many queries at once; try again", http.StatusTooManyRequests)
	}
}

func respond[T any](w http.ResponseWriter, value T, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}

// serveTraffic sends a line of JSON for each frame, for as long as the client reads them.
func (e *Endpoint) serveTraffic(w http.ResponseWriter, r *http.Request) {
	rows, err := strconv.Atoi(r.URL.Query().Get(rowsParameter))
	if err != nil || rows < 1 {
		rows = traffic.MaxRows
	}
	frames, ok := e.audience.join()
	if !ok {
		http.Error(w, "the server has too many watchers already", http.StatusTooManyRequests)
		return
	}
	defer e.audience.leave(frames)
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // It would end the request.
	w.Header().Set("Content-Type", "application/x-ndjson")
	for control.Flush() == nil {
		select {
		case <-r.Context().Done():
			return
		case frame := <-frames:
			_ = control.SetWriteDeadline(time.Now().Add(patience))
			_ = json.NewEncoder(w).Encode(frame.Thin(rows)) // Flush reports a failure.
		}
	}
}
