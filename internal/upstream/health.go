package upstream

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/wire"
)

// Bounds on how long a server may say nothing before it is probed. A probe then gets twice as long. The floor rides
// out a pause of the server's, and with max_fails at 2 a nearby one is still left within a third of a second.
const (
	minPatience = 50 * time.Millisecond
	maxPatience = 500 * time.Millisecond
	// coldPatience is for a server whose round trip is unknown, or with which we must shake hands first.
	coldPatience = 200 * time.Millisecond
	// probeLife is how long a probe's reply is still welcome, even if it has been counted as failed.
	probeLife = 2 * time.Second
)

// health follows a server's silences. Only a probe can show it to be down, since a silent name proves nothing.
type health struct {
	down bool
	// doubted says that a call has failed since the server was last heard.
	doubted bool

	roundTrip, variation time.Duration // Smoothed as in RFC 6298.
	lastHeard            clock.Instant
	lastProbed           clock.Instant // Silence on calls from before this has been looked into.

	fails     int
	probeDue  clock.Instant // When the probe under way counts as failed; zero if there is none.
	nextProbe clock.Instant // Zero unless probes have been failing.
}

func (h *health) probing() bool { return h.probeDue != 0 || h.nextProbe != 0 }

func (s *server) patience() time.Duration {
	h, least := &s.health, minPatience
	if h.lastHeard == 0 || slices.ContainsFunc(s.links, func(l *link) bool { return l.protocol != UDP && !l.answered }) {
		least = coldPatience
	}
	return min(max(h.roundTrip+4*h.variation, least), maxPatience)
}

func (s *server) heard(took time.Duration, now clock.Instant) {
	h := &s.health
	// A slow name says little about the server, and must not make us slow to notice its death.
	if took = min(took, maxPatience); h.lastHeard == 0 {
		h.roundTrip, h.variation = took, took/2
	} else {
		h.variation += ((h.roundTrip - took).Abs() - h.variation) / 4
		h.roundTrip += (took - h.roundTrip) / 8
	}
	h.lastHeard, h.doubted, h.fails, h.probeDue, h.nextProbe = now, false, 0, 0, 0
	if s.mark(&h.down, "down", false) {
		s.group.log.Infof("Upstream %s answers again", s.label)
	}
}

func (s *server) checkHealth(now clock.Instant) {
	h, config := &s.health, &s.group.config
	if config.MaxFails == 0 || s.loop.found {
		h.probeDue, h.nextProbe = 0, 0
		return
	}
	if h.probeDue != 0 && now >= h.probeDue {
		s.group.network.probeFailures.With(proxyName, s.label).Inc()
		if h.fails, h.probeDue, h.nextProbe = h.fails+1, 0, now; h.fails >= config.MaxFails {
			h.nextProbe = h.lastProbed.Add(config.ProbeEvery)
			s.goDown(now)
		}
	}
	if h.nextProbe != 0 && now >= h.nextProbe || !h.probing() && (h.doubted || h.down || s.fallenSilent(now)) {
		h.lastProbed, h.probeDue, h.nextProbe = now, now.Add(2*s.patience()), 0
		s.probe(config.ProbeName, dns.TypeNS, config.ProbeRecurses, nil, now)
		s.suspectLoop(now)
	}
}

func (s *server) fallenSilent(now clock.Instant) bool {
	overdue := now.Add(-s.patience())
	return s.health.lastHeard < overdue &&
		len(s.calls(func(c *call) bool { return c.flight != nil && s.health.lastProbed < c.sent && c.sent < overdue })) > 0
}

func (s *server) probe(name string, qtype uint16, recurse bool, replied func(rcode int), now clock.Instant) {
	packer := wire.NewPacker()
	defer packer.Release()
	m := dns.Msg{MsgHdr: dns.MsgHdr{RecursionDesired: recurse}}
	query, err := packer.Message(&m, qtype, dns.ClassINET, wire.Layout{Name: name, Limit: dns.MinMsgSize})
	if err == nil { // Otherwise a zone is too long to have a probe's name below it.
		s.send(&call{query: slices.Clone(query), probed: replied}, s.protocol(s.group.config.ProbeOverTCP), probeLife, now)
	}
}

func (s *server) goDown(now clock.Instant) {
	g := s.group
	if !s.mark(&s.health.down, "down", true) {
		return
	}
	g.log.Warningf("Upstream %s is down: it has answered nothing, %d probes included", s.label, s.health.fails)
	if g.anyHealthy() || g.config.FailFast {
		// The queries go elsewhere, but a late reply to one still shows that the server lives and only ignores probes.
		for _, c := range s.calls(func(c *call) bool { return c.flight != nil && !c.overtaken }) {
			if l := c.link; l != nil && c.server == s {
				listener := &call{query: slices.Clone(c.query), server: s, link: l, protocol: c.protocol, sent: c.sent, deadline: c.deadline}
				l.calls[binary.BigEndian.Uint16(c.query)], c.link = listener, nil
				s.fail(c, errDown, now)
			}
		}
		s.abandon(errDown, now)
		return
	}
	for _, f := range g.flights {
		f.releaseIf(ErrNoHealthy, func(a *Ask) bool { return a.Impatient })
	}
}
