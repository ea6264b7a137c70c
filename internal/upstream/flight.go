package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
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
	group     *Group
	key       uint64
	tcp       bool
	askers    *Ask
	began     clock.Instant
	call      call
	overtaken []*call // Earlier sends of the call, whose replies are still welcome.
	nextSpare *flight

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
	key := maphash.Bytes(g.seed, a.Query[2:])
	if a.TCP {
		key++
	}
	for f := g.flights[key]; f != nil; f = g.flights[key] {
		if f.tcp == a.TCP && bytes.Equal(f.call.query[2:], a.Query[2:]) {
			g.network.merged.Inc()
			a.flight, a.next, f.askers = f, f.askers, a
			return
		}
		key = rand.Uint64() // Two questions have one hash, so this one flies alone.
	}
	f := g.spare
	if f == nil {
		f = new(flight)
	}
	g.spare = f.nextSpare
	*f = flight{
		group: g, key: key, tcp: a.TCP, askers: a, began: now, fallback: Outcome{Err: ErrNoHealthy},
		call: call{query: append(f.call.query[:0], a.Query...), flight: f},
	}
	a.flight, g.flights[key] = f, f
	switch g.config.Policy {
	case Random:
		f.cursor = rand.IntN(max(1, len(g.servers)))
	case RoundRobin:
		if f.cursor = (g.turn + 1) % max(1, len(g.servers)); !a.Aside {
			g.turn = f.cursor
		}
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

func (f *flight) replied(reply []byte, sent, now clock.Instant) {
	c := &f.call
	c.detach() // The reply may be to an overtaken call.
	f.dropOvertaken()
	c.sent = sent
	c.server.observe(wire.Rcode(reply), now.Sub(c.sent))
	outcome := f.outcome(reply, nil, now)
	f.truncated = false
	switch {
	case c.protocol == UDP && (wire.Flags(reply)&wire.FlagTC != 0 || len(reply) == udp.MaxReply):
		f.fallback, f.truncated = outcome, true
		f.fallback.Reply = slices.Clone(reply)
		c.server.send(c, TCP, min(wholeTimeout, f.group.config.ReadTimeout), now)
	case slices.Contains(f.group.config.Failover, wire.Rcode(reply)) && f.failovers+1 < len(f.group.servers):
		f.fallback, f.failovers = outcome, f.failovers+1
		f.fallback.Reply = slices.Clone(reply)
		f.tryNext(now)
	default:
		f.land(outcome)
	}
}

func (f *flight) failed(err error, now clock.Instant) {
	if f.dropOvertaken(); f.truncated {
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
	if len(outcome.Reply) > keptBytes {
		outcome.Reply = slices.Clone(outcome.Reply)
	}
	for a := f.askers; a != nil; a = f.askers {
		f.askers = a.next
		a.end(outcome)
	}
	f.end()
}

// end keeps the flight for reuse, which cannot come before the lock has been released.
func (f *flight) end() {
	g := f.group
	f.call.detach()
	f.dropOvertaken()
	if delete(g.flights, f.key); cap(f.call.query) <= keptBytes {
		f.fallback, f.nextSpare, g.spare = Outcome{}, g.spare, f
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
		f.end()
	}
}
