package upstream

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/udp"
	"github.com/keeldns/keeldns/internal/wire"
)

const (
	// flightTime is how long new tries are begun for. Stub resolvers have asked again by then.
	flightTime = 5 * time.Second
	// maxTries stops "max_connect_attempts 0" from spinning on a closed port.
	maxTries = 64
	// wholeTimeout bounds the wait for the whole of a truncated reply, since some networks drop TCP to port 53.
	wholeTimeout = time.Second
)

// flight is the search for one question's reply, on behalf of all who ask it meanwhile.
type flight struct {
	group  *Group
	key    string
	tcp    bool
	askers *Ask
	began  clock.Instant
	call   call

	cursor    int // The server to try next.
	failures  int
	failovers int
	fallback  Outcome // The best so far: a truncated reply, one that failover passed over, or an error.
	truncated bool    // The call is fetching the whole of fallback.
}

// board joins a to the flight for its question, which it starts if there is none.
func (g *Group) board(a *Ask, now clock.Instant) {
	if a.Impatient && !g.anyHealthy() {
		a.end(Outcome{Err: ErrNoHealthy})
		return
	}
	// The place of the ID tells the transports apart.
	if a.Query[0], a.Query[1] = 0, 0; a.TCP {
		a.Query[0] = 1
	}
	if f := g.flights[string(a.Query)]; f != nil {
		g.network.merged.Inc()
		a.flight, a.next, f.askers = f, f.askers, a
		return
	}
	f := &flight{group: g, key: string(a.Query), tcp: a.TCP, askers: a, began: now, fallback: Outcome{Err: ErrNoHealthy}}
	f.call = call{query: a.Query, flight: f}
	a.flight, g.flights[f.key] = f, f
	switch g.config.Policy {
	case Random:
		f.cursor = rand.IntN(max(1, len(g.servers)))
	case RoundRobin:
		g.turn = (g.turn + 1) % max(1, len(g.servers))
		f.cursor = g.turn
	}
	f.tryNext(now)
}

func (g *Group) anyHealthy() bool { return slices.ContainsFunc(g.servers, (*server).healthy) }

func (f *flight) tryNext(now clock.Instant) {
	config, limit := &f.group.config, maxTries
	if config.MaxAttempts < 0 {
		limit = 2 * len(f.group.servers)
	} else if config.MaxAttempts > 0 {
		limit = min(limit, config.MaxAttempts)
	}
	var s *server
	if f.failures < limit && now.Sub(f.began) < flightTime {
		s = f.pick()
	}
	if s == nil {
		f.land(f.fallback)
		return
	}
	s.send(&f.call, s.protocol(f.tcp), config.ReadTimeout, now)
}

// pick returns the next healthy server. If there is none the probes may be at fault, so any server is worth a try.
func (f *flight) pick() *server {
	g, count := f.group, len(f.group.servers)
	for range count {
		s := g.servers[f.cursor%count]
		if f.cursor++; s.healthy() {
			return s
		}
	}
	if g.network.allDown.Inc(); g.config.FailFast {
		return nil
	}
	for i, start := 0, rand.IntN(max(1, count)); i < count; i++ {
		if s := g.servers[(start+i)%count]; !s.loop.found {
			return s
		}
	}
	return nil
}

func (f *flight) replied(reply []byte, now clock.Instant) {
	c := &f.call
	c.server.observe(wire.Rcode(reply), now.Sub(c.sent))
	outcome := f.outcome(slices.Clone(reply), nil, now)
	f.truncated = false
	switch {
	case c.protocol == UDP && (wire.Flags(reply)&wire.FlagTC != 0 || len(reply) == udp.MaxReply):
		f.fallback, f.truncated = outcome, true
		c.server.send(c, TCP, min(wholeTimeout, f.group.config.ReadTimeout), now)
	case slices.Contains(f.group.config.Failover, wire.Rcode(reply)) && f.failovers+1 < len(f.group.servers):
		f.fallback, f.failovers = outcome, f.failovers+1
		f.tryNext(now)
	default:
		f.land(outcome)
	}
}

func (f *flight) failed(err error, now clock.Instant) {
	if f.truncated {
		f.land(f.fallback)
		return
	}
	if f.fallback.Reply == nil {
		f.fallback = f.outcome(nil, fmt.Errorf("%s %s: %w", f.call.protocol, f.call.server.Address, err), now)
	}
	if !errors.Is(err, errClosed) && !errors.Is(err, errLoop) {
		f.failures++
	}
	f.tryNext(now)
}

func (f *flight) outcome(reply []byte, err error, now clock.Instant) Outcome {
	c := &f.call
	return Outcome{Reply: reply, Err: err, Remote: c.server.Address, Local: c.local, Protocol: c.protocol, Took: now.Sub(c.sent)}
}

func (f *flight) land(outcome Outcome) {
	delete(f.group.flights, f.key)
	for a := f.askers; a != nil; a = f.askers {
		f.askers = a.next
		a.end(outcome)
	}
}

// releaseIf ends some askers with an error, and the flight if that was all of them.
func (f *flight) releaseIf(err error, chosen func(*Ask) bool) {
	for link := &f.askers; *link != nil; {
		if a := *link; chosen(a) {
			*link = a.next
			a.end(Outcome{Err: err})
		} else {
			link = &a.next
		}
	}
	if f.askers == nil {
		delete(f.group.flights, f.key)
		f.call.detach()
	}
}
