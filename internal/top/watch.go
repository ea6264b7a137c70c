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

	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/traffic"
)

const (
	// findEvery is how soon a new DNS pod is noticed, and a failed one is tried again.
	findEvery = 10 * time.Second
	// After a server has gone, as in a rollout, its successor is looked for at each of the next eagerTurns.
	turn       = 2 * time.Second
	eagerTurns = 15
	// openAtOnce spares the API server a burst of tunnels.
	openAtOnce = 16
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

func (s source) watched() bool    { return s.about.Process != "" }
func (s source) connecting() bool { return !s.watched() && s.trouble == nil }

func (w *Watch) keepFresh(ctx context.Context) {
	for idle := turn; sleep(ctx, turn); idle += turn {
		if w.eager.Add(-1) >= 0 || idle >= findEvery {
			_, idle = w.refresh(ctx), 0 // After a failure the servers that are known stay.
		}
	}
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
	for _, server := range found.Servers {
		s := known[server.Name]
		if s == nil {
			s = &source{Server: server}
		}
		switch w.sources[server.Name] = s; {
		case s.followed:
		case s.Agent && (agents >= w.MaxAgents || w.Node != "" && s.Node != w.Node):
			s.trouble = errLeftOut
		default:
			if s.followed = true; s.Agent {
				agents++
			}
			go w.follow(ctx, s)
		}
	}
	return nil
}

func (w *Watch) follow(ctx context.Context, s *source) {
	err := w.receive(ctx, s)
	w.mu.Lock()
	defer w.mu.Unlock()
	s.about, s.frames, s.trouble, s.followed = inspect.About{}, nil, err, false
}

// receive returns why the server's frames have ended.
func (w *Watch) receive(ctx context.Context, s *source) error {
	w.opening <- struct{}{}
	session, err := s.Open(ctx)
	if <-w.opening; err != nil {
		return err
	}
	defer session.Close()
	if !w.claim(s, session.Described) {
		return errOverlaps
	}
	defer w.eager.Store(eagerTurns)
	return session.Watch(ctx, func(frame traffic.Frame) {
		w.mu.Lock()
		defer w.mu.Unlock()
		s.frames = append(slices.Clone(s.frames[max(0, len(s.frames)+1-w.frames()):]), frame) // Reports share the old list.
	})
}

func (w *Watch) frames() int { return max(1, int(w.Window/inspect.FrameEvery)) }

// claim fails for a process that is being watched already, through another pod on the same host's network.
func (w *Watch) claim(s *source, about inspect.About) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, other := range w.sources {
		if other.about.Process == about.Process {
			return false
		}
	}
	s.about, s.trouble = about, nil
	return true
}

func (w *Watch) snapshot() (sources []source, found *fleet.Fleet) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(w.sources)) {
		sources = append(sources, *w.sources[name])
	}
	return sources, w.fleet
}

func (w *Watch) await(ctx context.Context, done func([]source) bool) {
	for {
		if sources, _ := w.snapshot(); done(sources) || !sleep(ctx, 20*time.Millisecond) {
			return
		}
	}
}

// failure is nil if some server is being watched.
func (w *Watch) failure() error {
	sources, _ := w.snapshot()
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

// Fill waits until a Report would cover the whole Window, with the clients' names.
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
	sources, found := w.snapshot()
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

// troubles has a line for each reason why servers are not being watched.
func troubles(sources []source) (lines []string) {
	byReason := map[string][]string{}
	for _, s := range sources {
		if s.trouble != nil {
			reason, _, _ := strings.Cut(s.trouble.Error(), "\n")
			byReason[reason] = append(byReason[reason], s.Name)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		names := byReason[reason]
		if len(names) > 1 {
			names[0] += fmt.Sprintf(" and %d more", len(names)-1)
		}
		lines = append(lines, fmt.Sprintf("not watching %s: %s", names[0], reason))
	}
	return lines
}
