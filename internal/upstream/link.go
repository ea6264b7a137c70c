package upstream

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/task"
)

const (
	// A UDP socket gives way to one with a new random port after so many queries or so long (RFC 5452). The number
	// is also what its receive buffer is sure to hold.
	socketQueries = 256
	socketLife    = time.Second

	// Queries are pipelined over fewStreams connections. Many servers answer a connection's queries one by one, so
	// while each of those has been stuck for a while, more are opened, up to maxStreams.
	fewStreams = 4
	maxStreams = 64
	stuckAfter = 10 * time.Millisecond
)

// conn carries a link's messages. None of its methods blocks.
type conn interface {
	// Queue copies a query, which is on its way after Flush at the latest. A failure is reported to the link.
	Queue(query []byte)
	Flush()
	Local() netip.AddrPort
	Close()
}

// link is a socket or connection to a server, with the calls that wait on it.
type link struct {
	server   *server
	protocol Protocol
	conn     conn
	calls    map[uint16]*call
	reused   *metrics.Counter

	sent              int
	opened, used      clock.Instant
	progress          clock.Instant // Of the last reply, or of the send that ended an idle spell.
	answered, retired bool          // A retired link takes no new calls, and closes after its last.
}

func (s *server) linkFor(protocol Protocol, now clock.Instant) (*link, error) {
	var best *link
	open := 0
	for _, l := range slices.Backward(s.links) { // Retiring a link may remove it, which moves only later ones.
		if l.protocol != protocol || l.retired {
			continue
		}
		if l.spent(now) {
			l.retire()
		} else if open++; best == nil || l.suitsBetter(best, now) {
			best = l
		}
	}
	streams := protocol == TCP || protocol == TLS
	if best == nil || streams && open < maxStreams && (best.stuck(now) || open < fewStreams && best.wantsCompany()) {
		return s.open(protocol, now)
	}
	best.reused.Inc()
	return best, nil
}

func (l *link) suitsBetter(other *link, now clock.Instant) bool {
	if mine, theirs := l.load(now), other.load(now); mine != theirs {
		return mine < theirs
	}
	return !l.toReplica() || l.used <= other.used
}

func (l *link) wantsCompany() bool { return len(l.calls) > 0 || l.toReplica() && l.sent >= spreadAfter }

// stuck leaves out a link that is still shaking hands, which a new one would have to do as well.
func (l *link) stuck(now clock.Instant) bool {
	limit := stuckAfter
	if !l.answered {
		limit = coldPatience
	}
	return len(l.calls) > 0 && now.Sub(l.progress) > limit
}

func (l *link) load(now clock.Instant) int {
	if l.stuck(now) {
		return len(l.calls) + 1<<16
	}
	return len(l.calls)
}

func (l *link) spent(now clock.Instant) bool {
	config, age := &l.server.group.config, now.Sub(l.opened)
	return l.protocol == UDP && (l.sent >= socketQueries || age > socketLife) ||
		config.MaxAge > 0 && age > config.MaxAge ||
		len(l.calls) == 0 && now.Sub(l.used) > config.Expire ||
		len(l.calls) >= 1<<14 // Free IDs must stay easy to find.
}

func (s *server) open(protocol Protocol, now clock.Instant) (*link, error) {
	g := s.group
	l := &link{server: s, protocol: protocol, calls: map[uint16]*call{}, opened: now, used: now}
	switch protocol {
	case UDP:
		conn, err := g.network.poller.Dial(s.Address, g.config.Source, func(packet []byte, err error, turn *task.Turn) {
			if err != nil {
				l.lost(err)
			} else {
				l.received(packet, turn)
			}
		})
		if err != nil {
			return nil, err
		}
		l.conn = conn
	case TCP:
		l.conn = dialStream(l, nil)
	case TLS:
		l.conn = dialStream(l, s.tlsConfig())
	case HTTPS:
		l.conn = newHTTPS(l, s.tlsConfig())
	}
	s.counter(g.network.linksFresh, protocol).Inc()
	l.reused, s.links = s.counter(g.network.linksReused, protocol), append(s.links, l)
	return l, nil
}

func (s *server) tlsConfig() *tls.Config {
	config := s.group.config.TLS.Clone()
	if config.ServerName = s.ServerName; s.ServerName == "" {
		config.ServerName = s.Address.Addr().WithZone("").String()
	}
	return config
}

func (l *link) retire() {
	if l.retired = true; len(l.calls) == 0 {
		l.close()
	}
}

func (l *link) close() {
	if i := slices.Index(l.server.links, l); i >= 0 {
		l.server.links = slices.Delete(l.server.links, i, i+1)
		l.conn.Close()
	}
}

// lost ends the calls on a link that has failed. Servers close connections when they like, so the calls on one that
// has been working are sent again on another, within the time that they had.
func (l *link) lost(err error) {
	s, now := l.server, clock.Now()
	s.group.mu.Lock()
	defer s.group.unlock(nil)
	l.retire()
	onLink := func(c *call) bool { return c.link == l }
	standIn := l.standIn(now)
	if l.protocol == UDP || !l.answered && standIn == nil {
		s.failAll(err, now, onLink)
		return
	}
	for _, c := range s.calls(onLink) {
		if !onLink(c) {
			continue
		}
		switch c.detach(); {
		case c.overtaken:
		case standIn != nil:
			standIn.carry(c, now)
		default:
			s.send(c, l.protocol, c.deadline.Sub(now), now)
		}
	}
}

func (s *server) tidyLinks(now clock.Instant) {
	idle, maxIdle := 0, s.group.config.MaxIdle
	for _, l := range slices.Clone(s.links) {
		if len(l.calls) > 0 {
			continue
		}
		if idle++; l.spent(now) || maxIdle > 0 && idle > maxIdle {
			l.retire()
		}
	}
}
