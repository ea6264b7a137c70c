// Package forward passes queries on to other resolvers.
package forward

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/udp"
	"github.com/keeldns/keeldns/internal/upstream"
	"github.com/keeldns/keeldns/internal/wire"
)

type forwarder struct {
	routes []route
	taps   []func(*pipeline.Query, *plugin.UpstreamExchange)
	next   pipeline.Handler
}

type route struct {
	*rule
	group   *upstream.Group
	offline bool
}

type networkKey struct{}

func build(env *plugin.Env, source corefile.Source, rules []*rule, next pipeline.Handler) (pipeline.Handler, error) {
	network, err := plugin.Share(env, networkKey{}, func() (*upstream.Network, func(context.Context), error) {
		network, err := upstream.NewNetwork(env.Budget.Pending, env.Metrics)
		if err != nil {
			return nil, nil, err
		}
		pending := prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "keeldns_forward_pending_queries", Help: "Queries that wait for an upstream."},
			func() float64 { return float64(network.Pending()) })
		env.Metrics.Replace(pending)
		return network, network.Run, nil
	})
	if err != nil {
		return nil, err
	}
	f := &forwarder{next: next}
	for _, r := range rules {
		if r.config.MaxConcurrent > max(env.Budget.Pending, defaultConcurrent) {
			env.Log.Warningf("max_concurrent is %d, but the memory limit leaves room for only %d waiting queries", r.config.MaxConcurrent, env.Budget.Pending)
		}
		group := network.NewGroup(r.config, env.Log)
		env.OnEnd(group.Close)
		if err := followTargets(env, source, r, group); err != nil {
			return nil, err
		}
		f.routes = append(f.routes, route{r, group, env.Offline})
	}
	return f, nil
}

func (f *forwarder) Serve(q *pipeline.Query) (a *pipeline.Answer) {
	for _, r := range f.routes {
		if !r.from.Contain(q.Name) || r.except.Contain(q.Name) && !slices.Contains(r.from, q.Name) {
			continue
		}
		if a = f.ask(q, r); !r.passesOn(a) {
			return a
		}
	}
	if a != nil {
		return a
	}
	return f.next.Serve(q)
}

// passesOn reports whether the next forward line should be asked instead.
func (r *rule) passesOn(a *pipeline.Answer) bool {
	return a.Err == nil && (slices.Contains(r.next, a.Rcode) || r.nextOnNoData && a.Rcode == dns.RcodeSuccess && len(a.Answer) == 0)
}

var errOwnProbe = errors.New("the loop probe came back")

func (f *forwarder) ask(q *pipeline.Query, r route) *pipeline.Answer {
	switch {
	case q.Traced() && !r.explain(q):
		return q.Fail(dns.RcodeServerFailure, pipeline.ErrNotAsked)
	case q.Type == dns.TypeHINFO && r.group.Looped(q.Name):
		return q.Fail(dns.RcodeServerFailure, errOwnProbe)
	case q.Type == dns.TypeAXFR || q.Type == dns.TypeIXFR || q.Opcode() != dns.OpcodeQuery:
		return q.Fail(dns.RcodeNotImplemented, nil) // A transfer takes many messages, and we pass on one.
	}
	ask, err := upstream.NewAsk(), error(nil)
	if ask.Query, err = appendQuery(ask.Query, q); err != nil {
		return q.Fail(dns.RcodeFormatError, err)
	}
	ask.TCP, ask.Client = r.forceTCP || !r.preferUDP && q.Transport() != pipeline.UDP, q.Source()
	ask.Deadline, ask.Impatient, ask.Waker = q.Deadline, q.HasFallback, q.Waker()
	ask.WantLocal, ask.Aside = len(f.taps) > 0, q.Traced()
	if r.group.Start(ask, q.Now) {
		q.Wait()
	}
	defer ask.Release()
	if ask.Remote.IsValid() {
		f.tell(q, ask)
	}
	if errors.Is(ask.Err, upstream.ErrFull) {
		return q.Fail(dns.RcodeRefused, ask.Err)
	} else if ask.Err != nil {
		return q.Fail(dns.RcodeServerFailure, ask.Err)
	}
	return unpackReply(q, ask)
}

func appendQuery(dst []byte, q *pipeline.Query) ([]byte, error) {
	packer := wire.NewPacker()
	defer packer.Release()
	m := dns.Msg{MsgHdr: dns.MsgHdr{RecursionDesired: q.RecursionDesired, CheckingDisabled: q.CheckingDisabled, AuthenticatedData: q.AuthenticatedData}}
	query, err := packer.Message(&m, q.Type, q.Class, wire.Layout{
		Name: q.Name, Limit: dns.MaxMsgSize,
		EDNS: q.EDNS, DO: q.DO, UDPSize: min(max(q.UDPSize, dns.MinMsgSize), udp.MaxReply), Options: q.Options,
	})
	return append(dst, query...), err
}

func unpackReply(q *pipeline.Query, ask *upstream.Ask) *pipeline.Answer {
	a := q.Answer(name)
	if err := wire.Unpack(&a.Msg, ask.Reply, q.Name); err != nil && a.Truncated {
		a.Answer, a.Ns, a.Extra = nil, nil, nil // It was cut in the middle of a record.
	} else if err != nil {
		return q.Fail(dns.RcodeServerFailure, fmt.Errorf("malformed reply from %s: %w", ask.Remote, err))
	}
	a.RecursionDesired, a.CheckingDisabled = q.RecursionDesired, q.CheckingDisabled
	if opt := a.IsEdns0(); opt != nil {
		a.Options = slices.DeleteFunc(opt.Option, func(o dns.EDNS0) bool { return wire.HopByHop(o.Option()) })
	}
	isOPT := func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeOPT }
	a.Answer, a.Ns, a.Extra = slices.DeleteFunc(a.Answer, isOPT), slices.DeleteFunc(a.Ns, isOPT), slices.DeleteFunc(a.Extra, isOPT)
	for rr := range a.Records() {
		h := rr.Header()
		if h.Name != q.Name {
			h.Name = dnsname.Canonical(h.Name)
		}
		if h.Ttl >= 1<<31 { // RFC 2181, section 8.
			h.Ttl = 0
		}
	}
	return a
}

// tell passes on which upstream was asked, and what came of it.
func (f *forwarder) tell(q *pipeline.Query, ask *upstream.Ask) {
	if q.Site.Metadata != nil {
		q.SetMetadata("forward/upstream", ask.Remote.String())
	}
	if q.Traced() {
		noteOutcome(q.Trace(), &ask.Outcome)
		return
	}
	q.Forwarded(forwarding(&ask.Outcome))
	for _, tap := range f.taps {
		e := plugin.UpstreamExchange{Local: ask.Local, Remote: ask.Remote, Transport: pipeline.TLS, Reply: ask.Reply, Took: ask.Took}
		switch ask.Protocol {
		case upstream.UDP:
			e.Transport = pipeline.UDP
		case upstream.TCP:
			e.Transport = pipeline.TCP
		}
		if e.Query = ask.Query; len(e.Reply) > 0 {
			copy(e.Query, e.Reply[:2])
		}
		tap(q, &e)
	}
}

// Tap implements plugin.Forwarder.
func (f *forwarder) Tap(tap func(*pipeline.Query, *plugin.UpstreamExchange)) {
	f.taps = append(f.taps, tap)
}

// FindLoops implements plugin.LoopFinder.
func (f *forwarder) FindLoops(zones dnsname.Zones) {
	for _, r := range f.routes {
		if zones.Contain(r.from[0]) {
			r.group.FindLoops(r.from[0])
		} else if i := slices.IndexFunc(zones, r.from.Contain); i >= 0 {
			r.group.FindLoops(zones[i])
		}
	}
}
