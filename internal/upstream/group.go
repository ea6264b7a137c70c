// Package upstream asks other DNS servers: it admits queries fairly, merges identical ones, picks a server, and finds
// out quickly when one has died.
//
// A Group is a state machine under one lock. Sockets, timers and askers feed it events; what it has to tell askers is
// held back until the lock is released, since they go on with their queries on the teller's time.
package upstream

import (
	"crypto/tls"
	"errors"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/task"
)

// Why a query got no reply, besides errors of the network.
var (
	ErrFull      = errors.New("concurrent queries exceeded maximum")
	ErrNoHealthy = errors.New("no healthy proxies")
	ErrTimeout   = errors.New("i/o timeout")
	errDown      = errors.New("it has stopped answering")
	errLoop      = errors.New("it forwards back to this server")
	errClosed    = errors.New("no longer in use")
)

// Protocol is a way to reach a server. Its values are those of the proto label in metrics.
type Protocol string

// The protocols. A plain server is listed as UDP, and asked over TCP where a query needs it.
const (
	UDP   Protocol = "udp"
	TCP   Protocol = "tcp"
	TLS   Protocol = "tcp-tls"
	HTTPS Protocol = "https"
)

// Target is a server to ask.
type Target struct {
	Protocol Protocol
	Address  netip.AddrPort
	// ServerName is what its certificate must name; by default its address.
	ServerName string
}

// Policy is the order in which a Group tries its servers.
type Policy string

// The policies.
const (
	Random     Policy = "random"
	RoundRobin Policy = "round_robin"
	Sequential Policy = "sequential"
)

// Config is how a Group behaves. The forward directive's page explains each field.
type Config struct {
	Policy        Policy
	MaxConcurrent int
	ReadTimeout   time.Duration
	// MaxAttempts bounds the failed tries for one query: zero for no bound, and below zero for two a server.
	MaxAttempts int
	Failover    []int
	FailFast    bool
	// Replicated says that an address may lead to another replica with each TCP connection.
	Replicated bool

	MaxFails      int
	ProbeEvery    time.Duration
	ProbeName     string
	ProbeRecurses bool
	ProbeOverTCP  bool

	Expire, MaxAge time.Duration
	MaxIdle        int
	Source         netip.Addr
	TLS            *tls.Config
	HTTPMethod     string
}

// Group is the servers of one forward directive.
type Group struct {
	config  Config
	network *Network
	log     logging.Logger
	gate    fair.Gate[Ask]

	mu       sync.Mutex
	servers  []*server
	flights  map[uint64]*flight // By a hash of the query.
	seed     maphash.Seed
	spare    *flight // Ended ones, as a list.
	turn     int
	loopZone string // Empty until FindLoops.
	finished *Ask   // Those to wake on unlock, as a list.
	written  []conn // Those to flush on unlock.
	timer    *time.Timer
	timerDue clock.Instant // Zero while the timer is not set.
}

// NewGroup returns a Group without servers.
func (n *Network) NewGroup(config Config, log logging.Logger) *Group {
	g := &Group{config: config, network: n, log: log, flights: map[uint64]*flight{}, seed: maphash.MakeSeed()}
	g.gate.Places, g.gate.Grace = config.MaxConcurrent, ownGrace
	g.timer = time.AfterFunc(time.Hour, g.tick)
	g.timer.Stop()
	return g
}

// SetTargets replaces the servers. Those that stay keep their health and connections.
func (g *Group) SetTargets(targets []Target) {
	g.mu.Lock()
	defer g.unlock(nil)
	old, now := g.servers, clock.Now()
	g.servers = nil
	for _, target := range targets {
		if i := slices.IndexFunc(old, func(s *server) bool { return s.Target == target }); i >= 0 {
			g.servers, old = append(g.servers, old[i]), slices.Delete(old, i, i+1)
		} else {
			g.servers = append(g.servers, newServer(g, target))
		}
	}
	for _, s := range old {
		s.removed = true
	}
	for _, s := range old {
		s.abandon(errClosed, now)
	}
	if len(g.servers) > 0 {
		g.wakeBy(now)
	}
}

// Close fails what is under way and closes all connections.
func (g *Group) Close() {
	g.SetTargets(nil)
	g.timer.Stop()
}

// unlock releases the lock, and then does what was put off while it was held.
func (g *Group) unlock(turn *task.Turn) {
	a, written := g.finished, append(make([]conn, 0, 4), g.written...)
	clear(g.written)
	g.finished, g.written = nil, g.written[:0]
	g.mu.Unlock()
	for _, c := range written {
		turn.Flush(c)
	}
	for a != nil {
		following := a.next
		a.Waker.Wake(turn)
		a = following
	}
}

const (
	// busyTick is the grain of all timeouts. One timer for the Group costs far less than one for each query.
	busyTick = 20 * time.Millisecond
	idleTick = time.Second
)

func (g *Group) wakeBy(due clock.Instant) {
	if g.timerDue == 0 || due < g.timerDue {
		g.timerDue = due
		g.timer.Reset(due.Sub(clock.Now()))
	}
}

func (g *Group) tick() {
	g.mu.Lock()
	defer g.unlock(nil)
	now := clock.Now()
	if g.timerDue = 0; len(g.flights) == 0 {
		g.spare = nil
	}
	for _, f := range g.flights {
		f.releaseIf(ErrTimeout, func(a *Ask) bool { return a.Deadline != 0 && now >= a.Deadline })
	}
	for _, s := range g.servers {
		s.expireCalls(now)
		s.hedge(now)
		s.checkHealth(now)
		s.checkLoop(now)
		s.tidyLinks(now)
		if s.busy() {
			g.wakeBy(now.Add(busyTick))
		} else if len(s.links) > 0 || s.loop.due != 0 {
			g.wakeBy(now.Add(idleTick))
		}
	}
}
