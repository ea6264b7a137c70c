package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/config"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/traffic"
	"github.com/keeldns/keeldns/internal/version"
)

// subject is the server as an inspect.Subject. It takes no lock, so that it answers through a reload and the lameduck time.
type subject struct{ *Server }

// startInspection returns what ends it.
func (s *Server) startInspection() (stop func()) {
	if s.options.InspectPort == 0 {
		return func() {}
	}
	inPod := s.options.Source.Getenv("KUBERNETES_SERVICE_HOST") != ""
	return inspect.Listen(subject{s}, inspect.Options{Port: s.options.InspectPort, RootOnly: inPod, Log: s.log}).Close
}

func (s subject) About(context.Context) (inspect.About, error) {
	about := inspect.About{Process: s.process, Version: version.Number, HostSearch: plugin.HostSearch(s.options.Source), Addresses: ownAddresses()}
	for _, stage := range s.inspected.Load().Stages {
		if source, ok := stage.Handler.(plugin.ClusterSource); ok {
			about.ClusterDomain = cmp.Or(about.ClusterDomain, source.ClusterDomain())
		}
	}
	return about, nil
}

// ownAddresses leaves out those of kube-proxy's link for IPVS, which has one for every Service.
func ownAddresses() (own []netip.Addr) {
	assigned, _ := net.InterfaceAddrs() // Without them top still knows a node's main address.
	services := map[string]bool{}
	if link, err := net.InterfaceByName("kube-ipvs0"); err == nil {
		held, _ := link.Addrs()
		for _, address := range held {
			services[address.String()] = true
		}
	}
	for _, address := range assigned {
		if network, err := netip.ParsePrefix(address.String()); err == nil && network.Addr().IsGlobalUnicast() && !services[address.String()] {
			own = append(own, network.Addr())
		}
	}
	return own
}

func (s subject) Explain(_ context.Context, q inspect.Question) (inspect.Way, error) {
	g := s.inspected.Load()
	if !q.From.IsValid() || q.Transport > pipeline.TLS {
		return inspect.Way{}, errors.New("the question needs a client's address and a transport")
	}
	i, err := choose(g.Servers, q)
	if err != nil {
		return inspect.Way{}, err
	}
	from, loopback := q.From.Addr().Unmap(), netip.IPv6Loopback()
	if from.Is4() {
		loopback = inspect.Local(0).Addr()
	}
	client := pipeline.Client{
		Remote: netip.AddrPortFrom(from, q.From.Port()), Transport: q.Transport,
		Local: netip.AddrPortFrom(cmp.Or(q.To.Unmap(), g.Servers[i].IP, loopback), g.Servers[i].Port),
	}
	trace := &pipeline.Trace{NoUpstream: q.NoUpstream || s.host.Offline}
	explained, err := s.engine.Explain(g.services[i], q.Packet, client, trace)
	return inspect.Way{
		Reply: explained.Reply, Unasked: trace.Unasked, Forecast: explained.Forecast,
		Steps: trace.Steps, Hints: trace.Hints, Cause: trace.Cause, Onward: trace.Onward,
	}, err
}

// choose returns the index of the Server that would get a query.
func choose(servers []*config.Server, q inspect.Question) (int, error) {
	takes := func(s *config.Server, port uint16) bool {
		return (s.Scheme == "tls") == (q.Transport == pipeline.TLS) && (port == 0 || s.Port == port) &&
			(!q.To.IsValid() || !s.IP.IsValid() || s.IP.IsUnspecified() || s.IP == q.To.Unmap())
	}
	// An address of its own beats one for all, as it does among sockets.
	for _, port := range []uint16{cmp.Or(q.Port, 53), q.Port} {
		for _, bound := range []bool{q.To.IsValid(), false} {
			if i := slices.IndexFunc(servers, func(s *config.Server) bool { return takes(s, port) && (!bound || s.IP.IsValid()) }); i >= 0 {
				return i, nil
			}
		}
	}
	var served []string
	for _, s := range servers[:min(len(servers), 8)] {
		served = append(served, s.String())
	}
	return 0, fmt.Errorf("the Corefile serves no such address; it has %s", strings.Join(served, ", "))
}

func (s subject) Record(ctx context.Context, r *traffic.Recorder) {
	s.engine.Recorder.Store(r)
	defer s.engine.Recorder.Store(nil)
	if s.kernel != nil {
		s.kernel.table.Watch(ctx, func(e *pipeline.Exchange) { r.Add(e, traffic.Kernel) })
	}
	<-ctx.Done()
}

func (s subject) Upstreams() (all []plugin.Upstream) {
	for _, stage := range s.inspected.Load().Stages {
		if holder, ok := stage.Handler.(plugin.UpstreamHolder); ok {
			all = append(all, holder.Upstreams()...)
		}
	}
	return all
}

// Rehearse builds a Corefile as Start does, but listens nowhere and starts none of the work of a server that serves,
// such as probes. Unless it is online, no query leaves it. Call end afterwards.
func Rehearse(options Options, online bool) (explainer inspect.Explainer, end func(), err error) {
	s := newServer(options)
	s.host.Offline = !online
	checked, err := s.check(s.read(options.Source))
	if err != nil {
		return nil, nil, err
	}
	g, err := s.build(checked)
	if err != nil {
		return nil, nil, err
	}
	s.warmUp(g)
	s.inspected.Store(g)
	return subject{s}, g.End, nil
}
