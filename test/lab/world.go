//go:build linux

package main

import (
	"net"

	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/lab/internal/kube"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

// The upstreams that the lab's Corefiles prefer: the one in /etc/resolv.conf, and the one that is named outright.
const (
	hostUpstream  = "10.250.0.53"
	namedUpstream = "10.250.0.54"
)

// world is what surrounds the server under test.
type world struct {
	certificate *selfsigned.Certificate
	cluster     *kube.Cluster
	upstreams   map[string]*upstream.Server
}

func newCertificate() *selfsigned.Certificate {
	return must.Get(selfsigned.New(net.IPv4(127, 0, 0, 1)))
}

func startWorld() *world { return startWorldWith(newCertificate()) }

func startWorldWith(certificate *selfsigned.Certificate) *world {
	w := &world{certificate: certificate, upstreams: map[string]*upstream.Server{}}
	w.cluster = kube.Start(w.certificate)
	sandbox.Outside.Do(func() {
		for _, ip := range upstream.IPs() {
			w.upstreams[ip] = must.Get(upstream.Listen(ip, ip+":53", ip+":853", w.certificate.Showing()))
		}
	})
	return w
}

func (w *world) silenceUpstreams() {
	for _, server := range w.upstreams {
		server.SetMode(upstream.Silent)
	}
}

func (w *world) resetUpstreams() {
	for _, server := range w.upstreams {
		server.Reset()
	}
}
