package upstream

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/wire"
)

// proxyName is the value of the proxy_name label.
const proxyName = "forward"

// server is one upstream of a Group.
type server struct {
	Target
	group   *Group
	label   string
	removed bool
	links   []*link
	health  health
	loop    loopCheck

	durations [16]prometheus.Observer // By response code, each made on first use.
}

// call is one query to one server. It belongs to a flight, or else is a probe.
type call struct {
	query  []byte
	flight *flight
	probed func(rcode int) // If not nil, it hears of a probe's reply.
	// overtaken says that the flight has sent its query again, and wants only a reply from this call.
	overtaken bool

	server         *server
	link           *link // Nil unless the call is under way.
	protocol       Protocol
	local          netip.AddrPort
	sent, deadline clock.Instant
}

func newServer(g *Group, target Target) *server {
	return &server{Target: target, group: g, label: target.Address.String()}
}

func (s *server) healthy() bool { return !s.health.down && !s.loop.found }

func (s *server) protocol(tcp bool) Protocol {
	if s.Protocol == UDP && tcp {
		return TCP
	}
	return s.Protocol
}

func (s *server) busy() bool {
	return s.health.probing() || slices.ContainsFunc(s.links, func(l *link) bool { return len(l.calls) > 0 })
}

// send begins a call. It ends with a reply or a failure, which may come before send returns.
func (s *server) send(c *call, protocol Protocol, timeout time.Duration, now clock.Instant) {
	c.server, c.protocol, c.sent, c.deadline = s, protocol, now, now.Add(timeout)
	s.group.wakeBy(now.Add(busyTick))
	l, err := s.linkFor(protocol, now)
	if err != nil {
		s.fail(c, err, now)
		return
	}
	l.carry(c, now)
}

func (l *link) carry(c *call, now clock.Instant) {
	id := uint16(rand.Uint32())
	for l.calls[id] != nil {
		id = uint16(rand.Uint32())
	}
	binary.BigEndian.PutUint16(c.query, id)
	if len(l.calls) == 0 {
		l.progress = now
	}
	c.link, l.calls[id], l.sent, l.used = l, c, l.sent+1, now
	l.conn.Queue(c.query)
	l.server.group.written = append(l.server.group.written, l.conn)
}

// detach takes the call off its link, so that a late reply is ignored.
func (c *call) detach() {
	l := c.link
	if l == nil {
		return
	}
	if c.flight != nil && c.flight.askers != nil && c.flight.askers.WantLocal {
		c.local = l.conn.Local()
	}
	c.link = nil
	if delete(l.calls, binary.BigEndian.Uint16(c.query)); l.retired && len(l.calls) == 0 {
		l.close()
	}
}

func (s *server) fail(c *call, err error, now clock.Instant) {
	c.detach()
	if c.flight != nil && !c.overtaken {
		s.health.doubted = true
		s.suspectLoop(now)
		c.flight.failed(err, now)
	}
}

// received takes a message that came in on one of the server's links.
func (l *link) received(message []byte, turn *task.Turn) {
	s, g := l.server, l.server.group
	g.mu.Lock()
	defer g.unlock(turn)
	if len(message) < wire.HeaderSize {
		return
	}
	c := l.calls[binary.BigEndian.Uint16(message)]
	if c == nil || !wire.Answers(message, c.query) {
		return
	}
	now := clock.Now()
	l.answered, l.progress, l.used = true, now, now
	c.detach()
	s.heard(now.Sub(c.sent), now)
	if c.flight != nil {
		if rcode := wire.Rcode(message); rcode == dns.RcodeServerFailure || rcode == dns.RcodeRefused {
			s.suspectLoop(now)
		}
		c.flight.replied(message, c.sent, now)
	} else if c.probed != nil {
		c.probed(wire.Rcode(message))
	}
}

// calls returns the calls under way for which chosen is true. It is a copy, since ending one may begin another.
func (s *server) calls(chosen func(*call) bool) (calls []*call) {
	for _, l := range s.links {
		for _, c := range l.calls {
			if chosen(c) {
				calls = append(calls, c)
			}
		}
	}
	return calls
}

// failAll fails the chosen calls, but for those that something else has ended or sent anew in the meantime.
func (s *server) failAll(err error, now clock.Instant, chosen func(*call) bool) {
	for _, c := range s.calls(chosen) {
		if c.link != nil && c.server == s && chosen(c) {
			s.fail(c, err, now)
		}
	}
}

func (s *server) expireCalls(now clock.Instant) {
	for _, l := range slices.Clone(s.links) {
		for _, c := range l.calls {
			// A connection may have died without a word, or a firewall may have lost this one's state.
			if now >= c.deadline && l.progress <= c.sent {
				l.retire()
			}
		}
	}
	s.failAll(ErrTimeout, now, func(c *call) bool { return now >= c.deadline })
}

// abandon sends the server's flights elsewhere, and drops its links.
func (s *server) abandon(why error, now clock.Instant) {
	s.failAll(why, now, func(c *call) bool { return c.flight != nil || s.removed })
	for _, l := range slices.Clone(s.links) {
		l.retire()
	}
	if s.removed {
		s.mark(&s.health.down, "down", false)
		s.mark(&s.loop.found, "loop", false)
	}
}

// mark sets one of the reasons not to use the server, and reports whether that changed it.
func (s *server) mark(flag *bool, reason string, on bool) bool {
	if *flag == on {
		return false
	}
	if *flag = on; on {
		s.group.network.states.WithLabelValues(s.label, reason).Inc()
	} else {
		s.group.network.states.WithLabelValues(s.label, reason).Dec()
	}
	return true
}

func (s *server) observe(rcode int, took time.Duration) {
	if s.durations[rcode] == nil {
		s.durations[rcode] = s.group.network.durations.WithLabelValues(proxyName, s.label, wire.RcodeName(rcode))
	}
	s.durations[rcode].Observe(took.Seconds())
}

func (s *server) counter(family *metrics.Counters, protocol Protocol) *metrics.Counter {
	return family.With(proxyName, s.label, string(protocol))
}
