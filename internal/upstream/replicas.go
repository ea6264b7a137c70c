package upstream

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
)

// Behind a Service's address each connection leads to one of several replicas, and one replica's death says nothing of
// the others. With Config.Replicated, a server's connections are therefore used in turn, and stand in for each other.
const (
	// spreadAfter is how many queries a connection carries before another is opened beside it, up to fewStreams.
	spreadAfter = 8
	// A query on a silent connection is also sent on another after minHedge or more, and then after twice as long each
	// time. Most outside names have been answered by then, so few are asked twice.
	minHedge  = 100 * time.Millisecond
	maxHedges = 3
)

func (l *link) toReplica() bool { return l.protocol == TCP && l.server.group.config.Replicated }

// hedge gives the queries on silent connections a second chance. Their first stays open, since a replica that has
// vanished cannot be told from one that works on a slow name.
func (s *server) hedge(now clock.Instant) {
	if !s.group.config.Replicated {
		return
	}
	patience := max(s.patience(), minHedge)
	overdue := func(c *call) bool {
		f, l := c.flight, c.link
		return f != nil && !c.overtaken && l != nil && l.toReplica() && len(f.overtaken) < maxHedges &&
			l.stuck(now) && now.Sub(max(l.progress, c.sent)) > patience<<len(f.overtaken)
	}
	for _, c := range s.calls(overdue) {
		if !overdue(c) {
			continue
		}
		first := *c
		first.query, first.overtaken = slices.Clone(c.query), true
		c.link.calls[binary.BigEndian.Uint16(c.query)], c.link = &first, nil
		c.flight.overtaken = append(c.flight.overtaken, &first)
		s.group.network.hedged.Inc()
		s.send(c, TCP, c.deadline.Sub(now), now)
	}
}

// dropOvertaken ends the flight's earlier calls. A connection that has said nothing since is not used again.
func (f *flight) dropOvertaken() {
	for _, c := range f.overtaken {
		if l := c.link; l != nil && l.progress <= c.sent {
			l.retire()
		}
		c.detach()
	}
	f.overtaken = nil
}

// standIn returns a working connection for the calls of one that never worked, or nil. A Service goes on sending some
// connections to a replica that has gone, until kube-proxy hears of it.
func (l *link) standIn(now clock.Instant) *link {
	if l.answered || !l.toReplica() {
		return nil
	}
	for _, other := range l.server.links {
		if other.toReplica() && other.answered && !other.retired && !other.stuck(now) {
			return other
		}
	}
	return nil
}
