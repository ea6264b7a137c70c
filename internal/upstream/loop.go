package upstream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/dnsname"
)

const (
	// loopTries covers a network that comes up late, and a loop through a Service that first picks other replicas.
	loopTries = 15
	// loopRecheck is how soon a loop that has been mended is noticed, and how often trouble may start a new check.
	loopRecheck = 10 * time.Second
)

// loopCheck sends a server a name that nobody else knows, and sees whether that comes back as a query.
type loopCheck struct {
	found bool
	name  string // Of the last probe, until it comes back.
	tries int
	due   clock.Instant // When to probe next; zero if not at all.
	rests clock.Instant // Until when trouble starts no new check.
}

// FindLoops starts to check each server, and those added later, with names under the zone.
func (g *Group) FindLoops(zone string) {
	g.mu.Lock()
	defer g.unlock(nil)
	g.loopZone = zone
	g.wakeBy(clock.Now())
}

// Looped reports whether a HINFO query that is about to be forwarded is one of the Group's own probes. If so, the
// server that it was sent to is taken out. While one is out, another replica's probe counts too: answered by a sound
// upstream, it would tell that replica that its loop has gone.
func (g *Group) Looped(name string) bool {
	g.mu.Lock()
	defer g.unlock(nil)
	for _, s := range g.servers {
		if s.loop.name != name {
			continue
		}
		now := clock.Now()
		s.loop.name, s.loop.due = "", now.Add(loopRecheck)
		if s.mark(&s.loop.found, "loop", true) {
			g.log.Errorf("Loop detected: upstream %s forwards back to this server, and is not used while it does. "+
				"Point forward, or the resolv.conf that it reads, at a resolver outside the cluster", s.label)
			s.abandon(errLoop, now)
		}
		return true
	}
	return isLoopProbe(name) && slices.ContainsFunc(g.servers, func(s *server) bool { return s.loop.found })
}

// isLoopProbe reports whether a name begins with two numbers.
func isLoopProbe(name string) bool {
	labels := strings.SplitN(name, ".", 3)
	return len(labels) == 3 && strings.Trim(labels[0]+labels[1], "0123456789") == ""
}

// suspectLoop checks a server in trouble again. A clean result does not last: the probe may have reached a replica
// with an older Corefile, and a Service's endpoints change.
func (s *server) suspectLoop(now clock.Instant) {
	if check := &s.loop; check.tries > 0 && check.due == 0 && now >= check.rests {
		check.tries, check.rests = 0, now.Add(loopRecheck)
		s.group.wakeBy(now)
	}
}

func (s *server) checkLoop(now clock.Instant) {
	check, zone := &s.loop, s.group.loopZone
	if zone == "" || check.tries > 0 && (check.due == 0 || now < check.due) {
		return
	}
	name := dnsname.Join(fmt.Sprintf("%d.%d", rand.Uint64()>>2, rand.Uint64()>>2), zone)
	check.name, check.tries, check.due = name, check.tries+1, now.Add(probeLife)
	if check.found {
		check.due = now.Add(loopRecheck)
	} else if check.tries >= loopTries {
		check.due = 0
	}
	s.probe(name, dns.TypeHINFO, true, func(rcode int) {
		// A failure may be that of another replica, which the loop has led to.
		if check.name != name || rcode == dns.RcodeServerFailure || rcode == dns.RcodeRefused && check.found {
			return
		}
		if check.due = 0; s.mark(&check.found, "loop", false) {
			s.group.log.Infof("Upstream %s no longer forwards back to this server", s.label)
		}
	}, now)
}
