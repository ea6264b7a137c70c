package facts

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	// questionPatience leaves CoreDNS its 2 s for a dead upstream, and time to try the next.
	questionPatience = 4 * time.Second
	// slowAnswer is short of those 2 s.
	slowAnswer = 1500 * time.Millisecond
	// moreProbes makes it unlikely that a random choice spares one of three upstreams.
	moreProbes = 10
	// maxZones bounds the questions to a replica with many stub domains.
	maxZones = 20

	// Both servers count this type on its own, and no client asks for it. So a count that grows by more than what
	// was sent shows a question that came back.
	traceType     = dns.TypeNSEC3
	traceTypeName = "NSEC3"

	// NoReply stands in the place of an rcode.
	NoReply = "no reply"
)

// Answer is a replica's, for a Service.
type Answer struct {
	Name *Name
	// Asked is the full name.
	Asked     string
	Rcode     string
	Addresses []netip.Addr
}

// Agrees says whether the replica gave the addresses that the API has.
func (a Answer) Agrees() bool {
	return definite(a.Rcode) && slices.Equal(a.Addresses, a.Name.Addresses)
}

func definite(rcode string) bool { return rcode == "NOERROR" || rcode == "NXDOMAIN" }

// Probe is how a replica fared with made-up names that it had to forward.
type Probe struct {
	Forward
	// Withheld is why nothing was asked.
	Withheld error
	// Asked counts the questions for an address, and Failures has the rcodes of those that failed.
	Asked    int
	Failures []string
	// TraceFailed is of the one question of traceType.
	TraceFailed bool

	slow bool
}

func (p Probe) troubled() bool { return p.slow || len(p.Failures) > 0 }

type questioner struct {
	tunnel *kube.Tunnel
	*Visit
}

// ask fails only if the question could not be put.
func (q questioner) ask(ctx context.Context, name string, qtype uint16) (rcode string, addresses []netip.Addr, err error) {
	patient, cancel := context.WithTimeout(ctx, questionPatience)
	defer cancel()
	began := time.Now()
	reply, err := ask.Server(func(context.Context) (net.Conn, error) { return q.tunnel.Dial(q.DNSPort) }).Ask(patient, name, qtype)
	switch {
	case err == nil:
		addresses = ask.AddressesIn(reply)
		slices.SortFunc(addresses, netip.Addr.Compare)
		return dns.RcodeToString[reply.Rcode], slices.Compact(addresses), nil
	case ctx.Err() != nil:
		return "", nil, context.Cause(ctx)
	case time.Since(began) >= questionPatience-time.Millisecond:
		return NoReply, nil, nil
	}
	return "", nil, fmt.Errorf("asking it over TCP: %w", err)
}

func (q questioner) askNames(ctx context.Context, names []*Name) ([]Answer, error) {
	watchers := q.config.Value.Watchers()
	i := slices.IndexFunc(watchers, func(w Watcher) bool { return slices.Contains(w.In.Ports, q.DNSPort) })
	if i < 0 {
		return nil, fmt.Errorf(`its Corefile has no "kubernetes" line for port %d`, q.DNSPort)
	}
	var answers []*Try[Answer]
	for _, name := range names {
		asked := dnsname.Join(name.Service+"."+name.Namespace+".svc", watchers[i].Domains[0])
		answers = append(answers, &Try[Answer]{Value: Answer{Name: name, Asked: asked}})
	}
	survey.Each(answers, func(a *Try[Answer]) {
		qtype := dns.TypeA
		if want := a.Value.Name.Addresses; len(want) > 0 {
			qtype = ask.TypeOf(want[0])
		}
		a.Value.Rcode, a.Value.Addresses, a.Err = q.ask(ctx, a.Value.Asked, qtype)
	})
	return collect(answers)
}

func (q questioner) probeUpstreams(ctx context.Context) ([]Probe, error) {
	var probes []*Try[Probe]
	seen := map[string]bool{}
	for _, f := range q.config.Value.Forwards() {
		if seen[f.Zone] || !slices.Contains(f.In.Ports, q.DNSPort) {
			continue
		}
		seen[f.Zone] = true
		p := Probe{Forward: f}
		if len(probes) >= maxZones {
			p.Withheld = fmt.Errorf("only the first %d zones are asked", maxZones)
		} else if !q.survivesLoop(f) {
			p.Withheld = errors.New(`a question could circle for ever, since it has neither "loop" nor "max_concurrent", and its upstreams have not answered yet`)
		}
		probes = append(probes, &Try[Probe]{Value: p})
	}
	survey.Each(probes, func(p *Try[Probe]) {
		if p.Value.Withheld == nil {
			p.Err = q.probe(ctx, &p.Value)
		}
	})
	return collect(probes)
}

// survivesLoop keeps doctor from being the client that sets off a loop in CoreDNS, which would run out of memory.
func (q questioner) survivesLoop(f Forward) bool {
	if _, bounded := Option(f.Directive, "max_concurrent"); bounded || f.In.Has("loop") {
		return true
	}
	m := q.Before
	if m == nil {
		return q.Server == survey.Keeldns
	}
	untried := func(a netip.AddrPort) bool { return m.GoodReplies[a.String()] == 0 }
	return m.Server == survey.Keeldns || len(f.Addresses) == len(f.Args)-1 && !slices.ContainsFunc(f.Addresses, untried)
}

// probe asks two questions, and more only if the zone works at all.
func (q questioner) probe(ctx context.Context, p *Probe) (failure error) {
	zone := p.Zone
	if zone == "." {
		zone = "invalid." // RFC 6761 lets a resolver answer this without asking further.
	}
	var mu sync.Mutex
	one := func(qtype uint16) {
		began := time.Now()
		rcode, _, err := q.ask(ctx, fmt.Sprintf("%016x.keeldns-doctor.%s", rand.Uint64(), zone), qtype)
		mu.Lock()
		defer mu.Unlock()
		switch p.slow = p.slow || time.Since(began) > slowAnswer; {
		case err != nil:
			failure = err
		case qtype == traceType:
			p.TraceFailed = !definite(rcode)
		default:
			if p.Asked++; !definite(rcode) {
				p.Failures = append(p.Failures, rcode)
			}
		}
	}
	survey.Each([]uint16{traceType, dns.TypeA}, one)
	if failure == nil && (!p.TraceFailed || len(p.Failures) == 0) {
		survey.Each(slices.Repeat([]uint16{dns.TypeA}, moreProbes), one)
	}
	return failure
}

func collect[T any](tries []*Try[T]) (values []T, err error) {
	for _, t := range tries {
		if t.Err != nil {
			return nil, t.Err
		}
		values = append(values, t.Value)
	}
	return values, nil
}
