package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/keeldns/keeldns/internal/config"
	"github.com/keeldns/keeldns/internal/listener"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/plugin"
)

// sockets is all that a generation listens on. Those that the next one needs too are handed over while open, which is
// why a reload loses nothing.
type sockets struct {
	udp  map[udpKey]*listener.UDP
	tcp  map[netip.AddrPort]*listener.TCP
	http map[string]*httpListener
}

type udpKey struct {
	address netip.AddrPort
	count   int
}

func (s *Server) udpKey(server *config.Server) udpKey {
	port := cmp.Or(s.options.Moved[server.Port], server.Port)
	return udpKey{netip.AddrPortFrom(server.IP, port), cmp.Or(settingsOf(server).Sockets, s.options.Cores)}
}

func settingsOf(server *config.Server) (merged plugin.Settings) {
	for _, site := range server.Sites {
		merged.Merge(site.Settings)
	}
	return merged
}

// bind opens what the generation needs and is not open yet.
func (s *Server) bind(g *generation) (bound sockets, err error) {
	bound = sockets{map[udpKey]*listener.UDP{}, map[netip.AddrPort]*listener.TCP{}, map[string]*httpListener{}}
	defer func() {
		if err != nil {
			bound.without(s.sockets).close()
		}
	}()
	for _, server := range g.Servers {
		key := s.udpKey(server)
		err := keepOrOpen(bound.tcp, s.sockets.tcp, key.address, func() (*listener.TCP, error) {
			return listener.ListenTCP(key.address, s.options.Cores, s.engine, s.connections, s.log)
		})
		if err == nil && server.Scheme == "dns" {
			err = keepOrOpen(bound.udp, s.sockets.udp, key, func() (*listener.UDP, error) {
				return listener.ListenUDP(key.address, key.count, s.engine, s.log)
			})
		}
		if err != nil {
			return bound, fmt.Errorf("%s: cannot listen on %s: %w", server.Pos, server.Address, err)
		}
	}
	for _, endpoint := range g.Endpoints {
		err := keepOrOpen(bound.http, s.sockets.http, endpoint.Address, func() (*httpListener, error) { return listenHTTP(endpoint.Address) })
		if err != nil && (!s.options.AwaitHTTP || !errors.Is(err, syscall.EADDRINUSE)) {
			return bound, fmt.Errorf("%s: cannot serve %s: %w", s.options.Corefile, endpoint.Pattern, err)
		}
	}
	return bound, nil
}

// awaitHTTP tries again each second for the HTTP addresses that a generation could not get, as long as it serves.
func (s *Server) awaitHTTP(g *generation, warn bool) {
	i := slices.IndexFunc(g.Endpoints, func(e plugin.Endpoint) bool { return s.sockets.http[e.Address] == nil })
	if i < 0 {
		return
	}
	if warn {
		s.log.Warningf("Another program holds %s, so %s is not served until that is free", g.Endpoints[i].Address, g.Endpoints[i].Pattern)
	}
	time.AfterFunc(time.Second, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.current != g || s.isStopping() {
			return
		}
		if bound, err := s.bind(g); err == nil {
			s.sockets = bound
			s.serve(g, bound)
		}
		s.awaitHTTP(g, false)
	})
}

func keepOrOpen[K comparable, L any](bound, open map[K]*L, key K, listen func() (*L, error)) (err error) {
	l := cmp.Or(bound[key], open[key])
	if l == nil {
		if l, err = listen(); err != nil {
			return err
		}
	}
	bound[key] = l
	return nil
}

// serve points the sockets at a generation. Probes come last, so that they never pass before DNS answers.
func (s *Server) serve(g *generation, bound sockets) {
	if s.options.Blocking != nil {
		readers := 1 + len(bound.tcp)*s.options.Cores // One reads from upstreams.
		for _, l := range bound.udp {
			readers += l.Readers()
		}
		s.options.Blocking(readers)
	}
	for i, server := range g.Servers {
		key, settings := s.udpKey(server), settingsOf(server)
		terms := listener.Terms{
			Read: cmp.Or(settings.ReadTimeout, 3*time.Second), Idle: cmp.Or(settings.IdleTimeout, 10*time.Second),
			Write: cmp.Or(settings.WriteTimeout, 5*time.Second), MaxQueries: settings.MaxTCPQueries,
		}
		if server.Scheme == "tls" {
			terms.TLS = settings.TLS
		} else {
			bound.udp[key].Serve(g.services[i], s.unsentCounter(server, settings.CountShed))
		}
		bound.tcp[key.address].Serve(g.services[i], terms)
	}
	for address, l := range bound.http {
		var (
			endpoints []plugin.Endpoint
			secure    *tls.Config
		)
		for _, endpoint := range g.Endpoints {
			if endpoint.Address == address {
				endpoints, secure = append(endpoints, endpoint), cmp.Or(secure, endpoint.TLS)
			}
		}
		l.serve(endpoints, secure)
	}
}

func (s *Server) unsentCounter(server *config.Server, asShed bool) *metrics.Counter {
	const help = "UDP replies that the system would not take."
	if asShed {
		return s.host.Metrics.Counters("coredns_shed_dropped_total", help, "server", "reason").With(server.String(), "response")
	}
	return s.host.Metrics.Counters("keeldns_udp_replies_unsent_total", help, "server").With(server.String())
}

// without returns the sockets that other does not have.
func (ss sockets) without(other sockets) sockets {
	return sockets{missing(ss.udp, other.udp), missing(ss.tcp, other.tcp), missing(ss.http, other.http)}
}

func missing[K comparable, L any](all, other map[K]*L) map[K]*L {
	rest := maps.Clone(all)
	maps.DeleteFunc(rest, func(key K, _ *L) bool { return other[key] != nil })
	return rest
}

// close drains and closes the sockets.
func (ss sockets) close() {
	var closing sync.WaitGroup
	for _, l := range ss.udp {
		closing.Go(l.Close)
	}
	for _, l := range ss.tcp {
		closing.Go(l.Close)
	}
	for _, l := range ss.http {
		closing.Go(l.close)
	}
	closing.Wait()
}
