package top

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/traffic"
)

const (
	// findEvery is how soon a new DNS pod is noticed. After a server has gone, as in a rollout, its successor is looked
	// for at each of the next eagerTurns.
	findEvery  = 10 * time.Second
	turn       = 2 * time.Second
	eagerTurns = 15
	// Each look reads every DNS pod, so both pauses are for so many pods, and grow with more.
	podsPerPause = 100
	// openAtOnce spares the API server a burst of tunnels. One that hangs gives up its place after slowOpening.
	openAtOnce  = 64
	slowOpening = 2 * time.Second
	// rowsInWindow is what the replicas share, and again the agents. It bounds the frames' memory, the work for each Report, and
	// the traffic through the API server.
	rowsInWindow, leastRows = 80_000, 4
)

// Options say what to watch.
type Options struct {
	Find func(context.Context) (*fleet.Fleet, error)
	// Cluster names the clients. It is nil for a server on this machine.
	Cluster *kube.Client
	// Namespace, unless it is empty, is the only one whose pods are read.
	Namespace string
	// Node, unless it is empty, is the only one whose agent is watched.
	Node string
	// MaxAgents bounds the tunnels to node agents.
	MaxAgents int
	// Window is the time that a Report covers.
	Window time.Duration
}

// Watch follows the servers as they come and go.
type Watch struct {
	Options
	directory *directory
	listed    chan struct{}
	opening   chan struct{}
	eager     atomic.Int64 // Turns left.

	mu      sync.Mutex
	fleet   *fleet.Fleet
	sources map[string]*source // By the pod's name.
	// These are when any of them last sent a frame, and last answered a new connection.
	lastFrame, lastOpened clock.Instant
}

var (
	errLeftOut  = errors.New("left out by -node or -max-agents")
	errOverlaps = errors.New("another pod on its node holds the port until it has gone")
)

// Start watches until ctx ends. It fails if none of the servers can be watched.
func Start(ctx context.Context, options Options) (*Watch, error) {
	w := &Watch{
		Options: options, directory: newDirectory(), sources: map[string]*source{},
		listed: make(chan struct{}), opening: make(chan struct{}, openAtOnce),
	}
	if listed := sync.OnceFunc(func() { close(w.listed) }); w.Cluster == nil {
		listed()
	} else {
		go w.directory.follow(ctx, w.Cluster, w.Namespace, listed)
	}
	if err := w.refresh(ctx); err != nil {
		return nil, err
	}
	go w.keepFresh(ctx)
	w.await(ctx, func(sources []source) bool {
		return slices.ContainsFunc(sources, source.watched) || !slices.ContainsFunc(sources, source.connecting)
	})
	return w, w.failure()
}

func (w *Watch) keepFresh(ctx context.Context) {
	for idle := turn; sleep(ctx, w.stretched(turn)); idle += turn {
		if w.eager.Add(-1) >= 0 || idle >= findEvery {
			_, idle = w.refresh(ctx), 0 // After a failure the servers that are known stay.
		}
	}
}

func (w *Watch) stretched(pause time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(pause, pause*time.Duration(len(w.sources))/podsPerPause)
}

func (w *Watch) refresh(ctx context.Context) error {
	found, err := w.Find(ctx)
	if err != nil {
		return err
	}
	if w.Node != "" && !slices.ContainsFunc(found.Servers, func(s fleet.Server) bool { return s.Agent && s.Node == w.Node }) {
		return fmt.Errorf("no agent runs on a node named %s", w.Node)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known, agents := w.sources, 0
	w.fleet, w.sources = found, map[string]*source{}
	for _, s := range known {
		if s.followed && s.Agent {
			agents++
		}
	}
	var due []*source
	for _, server := range found.Servers {
		s := known[server.Name]
		if s == nil {
			s = &source{Server: server}
		}
		switch w.sources[server.Name] = s; {
		case s.followed, clock.Now() < s.retryAt:
		case s.Agent && (agents >= w.MaxAgents || w.Node != "" && s.Node != w.Node):
			s.trouble = errLeftOut
		default:
			if s.followed = true; s.Agent {
				agents++
			}
			due = append(due, s)
		}
	}
	go w.followInTurn(ctx, due)
	return nil
}

// followInTurn keeps the Fleet's order, so that replicas and ready pods come first.
func (w *Watch) followInTurn(ctx context.Context, sources []*source) {
	for _, s := range sources {
		w.opening <- struct{}{}
		opened := sync.OnceFunc(func() { <-w.opening })
		time.AfterFunc(slowOpening, opened)
		go w.follow(ctx, s, opened)
	}
}

func (w *Watch) follow(ctx context.Context, s *source, opened func()) {
	err := w.receive(ctx, s, opened)
	w.mu.Lock()
	defer w.mu.Unlock()
	s.lose(err, clock.Now())
}

// receive returns why the server's frames have ended.
func (w *Watch) receive(ctx context.Context, s *source, opened func()) error {
	w.mu.Lock()
	s.awaited = clock.Now()
	w.mu.Unlock()
	session, err := s.Open(ctx)
	if opened(); err != nil {
		return err
	}
	defer session.Close()
	if !w.claim(s, session.Described) {
		return errOverlaps
	}
	defer w.eager.Store(eagerTurns)
	return session.Watch(ctx, w.rowsFor(s), func(frame traffic.Frame) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lastFrame = clock.Now()
		s.add(frame, w.frames(), w.lastFrame)
	})
}

func (w *Watch) frames() int { return max(1, int(w.Window/inspect.FrameEvery)) }

// rowsFor is a server's share of rowsInWindow, for one frame.
func (w *Watch) rowsFor(s *source) int {
	const leastFrames = 10 // A shorter Window is no reason to send more each second.
	w.mu.Lock()
	defer w.mu.Unlock()
	peers := 0
	for _, other := range w.sources {
		if other.followed && other.Agent == s.Agent {
			peers++
		}
	}
	return max(leastRows, rowsInWindow/max(leastFrames, w.frames())/max(1, peers))
}

// claim fails for a process that is being watched already, through another pod on the same host's network.
func (w *Watch) claim(s *source, about inspect.About) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range w.sources {
		if other.about.Process == about.Process {
			return false
		}
	}
	w.lastOpened = clock.Now()
	s.about, s.trouble, s.awaited = about, nil, w.lastOpened
	return true
}

// snapshot gives the sources as they stand at a moment.
func (w *Watch) snapshot(at clock.Instant) (sources []source, found *fleet.Fleet) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(w.sources)) {
		sources = append(sources, w.sources[name].asOf(at, w.lastOpened))
	}
	return sources, w.fleet
}

// compared is a snapshot in which a server is late only beside another, and not for a slow link to them all.
func (w *Watch) compared() []source {
	w.mu.Lock()
	at := w.lastFrame
	w.mu.Unlock()
	sources, _ := w.snapshot(at)
	return sources
}

func (w *Watch) await(ctx context.Context, done func([]source) bool) {
	for !done(w.compared()) && sleep(ctx, 50*time.Millisecond) {
	}
}

// failure is nil if some server is being watched.
func (w *Watch) failure() error {
	sources := w.compared()
	if slices.ContainsFunc(sources, source.watched) {
		return nil
	}
	for _, s := range sources {
		if forbidden, ok := errors.AsType[*fleet.Forbidden](s.trouble); ok {
			return forbidden
		}
	}
	return errors.New(strings.Join(append(troubles(sources), "top needs a keeldns server that it can reach"), "\n"))
}

// Fill waits until a Report would cover the whole Window, with the clients' names. It passes over servers that hang.
func (w *Watch) Fill(ctx context.Context) error {
	w.await(ctx, func(sources []source) bool {
		return !slices.ContainsFunc(sources, func(s source) bool { return s.trouble == nil && len(s.frames) < w.frames() })
	})
	select {
	case <-w.listed:
		return w.failure()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Report sums up what the servers have told within the Window.
func (w *Watch) Report(view View) *Report {
	sources, found := w.snapshot(clock.Now())
	d := w.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	b := board{View: view, sources: sources, holders: d.holders, search: searchPath{namespaces: maps.Clone(d.namespaces)}, isCentral: found.IsService}
	r := b.report()
	if r.Warnings = append([]string{}, troubles(sources)...); d.trouble != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("clients show as addresses: %v", d.trouble))
	}
	return r
}
