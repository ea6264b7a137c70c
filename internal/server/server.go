// Package server runs a Corefile: it builds it, listens for it, replaces it on reload, and drains it at the end.
package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/config"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/listener"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/prometheus"
	"github.com/keeldns/keeldns/internal/replies"
)

// Options say what to serve, and with what.
type Options struct {
	// Corefile is its path, and Source is where that is read.
	Corefile string
	Source   corefile.Source
	// Adapt, if not nil, changes the server blocks before they are checked.
	Adapt func([]corefile.Block) []corefile.Block
	// Port is for server blocks that name none.
	Port uint16
	// Objects and StateDir may be empty.
	Objects, StateDir string
	// KernelCache names the interfaces, or patterns for them, on which the kernel answers. Usually there are none.
	// With any, the Budget must come from WithKernel.
	KernelCache []string
	// Moved gives the port to bind in the place of one that the Corefile names.
	Moved map[uint16]uint16
	// WarmFirst waits for the cluster before listening, as a reload does, for a server that takes over from another.
	WarmFirst bool
	// Endpoints are served besides those that the Corefile asks for.
	Endpoints []plugin.Endpoint
	// AwaitHTTP serves DNS even while another program holds an HTTP address, and takes that once it is free.
	AwaitHTTP bool
	// InspectPort is where explain and top reach the server, on loopback. With zero they cannot.
	InspectPort uint16
	// Lameduck is the least that Stop goes on answering, whatever the Corefile says.
	Lameduck time.Duration
	// Quiet leaves out the list of zones at the start.
	Quiet  bool
	Output *logging.Output
	Budget budget.Budget
	// Cores is the number of UDP sockets for each address, unless the Corefile says otherwise.
	Cores int
	// Blocking, if not nil, hears how many goroutines spend their time in system calls, whenever that changes.
	Blocking func(goroutines int)
}

// Server is a running Corefile.
type Server struct {
	options     Options
	loader      config.Loader // One for all reloads, since it knows the files that are parsed already.
	host        *plugin.Host
	log         logging.Logger
	engine      *replies.Engine
	connections *listener.Connections
	unrouted    pipeline.Handler
	meters      *meters
	kernel      *kernelTier
	stopping    chan struct{}
	background  sync.WaitGroup

	process       string                     // Random, to tell it from any other.
	inspected     atomic.Pointer[generation] // The current one, for those who cannot wait for mu.
	endInspection func()

	mu      sync.Mutex // Held through a whole reload.
	current *generation
	// waiting is a Corefile that has no view of the cluster yet. It is kept so that its watch goes on until the next try.
	waiting *generation
	sockets sockets
	tried   digest // Of the Corefile that was last served, or found to be wrong.
	watch   *time.Timer
}

// generation is one version of the Corefile, built.
type generation struct {
	*config.Instance
	settings plugin.Settings // Of all blocks together.
	table    *replies.Table
	services []*replies.Service // One for each of the Servers.
}

func newServer(options Options) *Server {
	s := &Server{options: options, log: options.Output.Logger(), stopping: make(chan struct{}), process: rand.Text()}
	s.loader = directives.Loader(options.Source, options.Port)
	s.host = &plugin.Host{
		Log: s.log, Metrics: metrics.NewRegistry(), Budget: options.Budget,
		Objects: options.Objects, StateDir: options.StateDir, Stopping: s.stopping,
	}
	s.engine = replies.NewEngine(s.log, s.host.Metrics, options.Budget.Pending/2)
	s.connections = listener.NewConnections(options.Budget.Connections, options.Budget.Backlog, s.host.Metrics)
	s.unrouted = prometheus.Count(s.host.Metrics, pipeline.HandlerFunc((*pipeline.Query).Refuse))
	s.meters = newMeters(s.host.Metrics, options.Output, options.Budget)
	return s
}

// Start serves a Corefile. With a state folder it falls back on the last good one.
func Start(options Options) (*Server, error) {
	s := newServer(options)
	s.kernel = s.startKernelTier()

	s.mu.Lock()
	defer s.mu.Unlock()
	text := s.read(options.Source)
	s.tried = text.digest
	err := s.apply(text)
	if err != nil && options.StateDir != "" {
		err = s.fallBack(err)
	}
	if err != nil {
		s.kernel.close()
		return nil, err
	}
	s.endInspection = s.startInspection()
	return s, nil
}

// Reload serves the Corefile as it is now. If that fails, what was serving goes on.
func (s *Server) Reload() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reload(s.read(s.options.Source))
}

// Ready reports whether the stages have what they need, such as a view of the cluster.
func (s *Server) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current.readiness() != unready
}

var errStopping = errors.New("the server is stopping")

func (s *Server) reload(text *reading) error {
	if s.isStopping() {
		return errStopping
	}
	s.log.Infof("Reloading")
	s.tried = text.digest
	defer s.armWatch()
	if waiting := s.waiting; waiting != nil {
		s.waiting = nil
		defer waiting.End()
	}
	if err := s.apply(text); err != nil {
		s.meters.reloadsFailed.Inc()
		s.meters.refused.Set(1)
		s.logErrors(err)
		s.log.Errorf("Reloading failed; the previous Corefile goes on serving")
		return err
	}
	s.meters.reloaded(text.digest)
	s.log.Infof("Reloading complete")
	return nil
}

// apply puts a Corefile in service. All that can fail comes before anything that clients would notice.
func (s *Server) apply(text *reading) error {
	checked, err := s.check(text)
	if err != nil {
		return err
	}
	// From here on a failure may pass, as with a port that is busy, so the same text is worth another try.
	s.tried = digest{}
	next, err := s.build(checked)
	if err != nil {
		return err
	}
	if s.current != nil || s.options.WarmFirst {
		s.warmUp(next)
	}
	if s.isStopping() {
		next.End()
		return errStopping
	}
	if s.current != nil && s.current.readiness() == ready && next.readiness() == unready {
		s.waiting = next
		return fmt.Errorf("%s: its kubernetes options need another view of the cluster, which has not been read yet; trying again", s.options.Corefile)
	}
	bound, err := s.bind(next)
	if err != nil {
		next.End()
		return err
	}
	for _, warning := range text.report.Problems() {
		s.log.Warningf("%s", warning)
	}
	s.tried = text.digest
	s.saveLastGood(text)
	s.switchTo(next, bound)
	if next.settings.ReloadEvery > 0 {
		s.log.Plugin("reload").Infof("Running configuration SHA512 = %x", text.digest)
	}
	return nil
}

func (s *Server) check(text *reading) (*config.Config, error) {
	checked := s.loader.Check(s.options.Corefile, text.blocks, text.report)
	if err := text.report.Err(); err != nil {
		return nil, err
	}
	if len(checked.Blocks) == 0 {
		return nil, fmt.Errorf("%s: there is no server block", s.options.Corefile)
	}
	return checked, nil
}

func (s *Server) build(checked *config.Config) (*generation, error) {
	instance, err := checked.Build(s.host, s.unrouted)
	if err != nil {
		return nil, err
	}
	instance.Endpoints = append(instance.Endpoints, s.options.Endpoints...)
	g := &generation{Instance: instance, table: replies.NewTable(s.options.Budget.Replies)}
	for i, server := range instance.Servers {
		g.services = append(g.services, &replies.Service{Router: server.Router, Table: g.table, ID: uint16(i)})
	}
	for _, block := range checked.Blocks {
		g.settings.Merge(&block.Settings)
	}
	return g, nil
}

func (s *Server) warmUp(next *generation) {
	for _, warm := range next.Warmups {
		select {
		case <-warm:
		case <-s.stopping:
		}
	}
}

type readiness int

const (
	needsNothing readiness = iota
	ready
	unready
)

func (g *generation) readiness() (r readiness) {
	for _, stage := range g.Stages {
		if readier, ok := stage.Handler.(plugin.Readier); ok && !readier.Ready() {
			return unready
		} else if ok {
			r = ready
		}
	}
	return r
}

func (s *Server) switchTo(next *generation, bound sockets) {
	s.options.Output.SetDebug(next.settings.Debug)
	s.engine.Stacktrace.Store(next.settings.Stacktrace || next.settings.Debug)
	previous, unused := s.current, s.sockets.without(bound)
	s.current, s.sockets = next, bound
	s.inspected.Store(next)
	s.meters.serving(next)
	s.serve(next, bound)
	s.awaitHTTP(next, true)
	s.kernel.forget(next.Servers)
	next.MarkServing()
	s.armWatch()
	if !s.options.Quiet && previous == nil {
		s.announce(next)
	}
	if previous != nil {
		previous.table.Clear()
		s.background.Go(func() { s.retire(previous, unused) })
	}
}

// retireGrace lets a listener that took the previous generation just before the switch begin its queries.
const retireGrace = time.Second

func (s *Server) retire(g *generation, unused sockets) {
	unused.close()
	select {
	case <-time.After(retireGrace):
	case <-s.stopping:
	}
	for _, service := range g.services {
		for service.Waiting() > 0 {
			time.Sleep(20 * time.Millisecond)
		}
	}
	g.End()
}

func (s *Server) announce(g *generation) {
	for _, server := range g.Servers {
		scheme, where := "", ""
		if server.Scheme != "dns" {
			scheme = server.Scheme + "://"
		}
		if server.IP.IsValid() {
			where = " on " + server.IP.String()
		}
		for _, site := range server.Sites {
			s.options.Output.Print(fmt.Sprintf("%s%s:%d%s", scheme, site.Zone, server.Port, where))
		}
	}
}

// retryWaiting is how soon a Corefile that waits for its view of the cluster is tried again.
const retryWaiting = 5 * time.Second

func (s *Server) armWatch() {
	if s.watch != nil {
		s.watch.Stop()
	}
	every := s.current.settings.ReloadEvery
	if s.waiting != nil {
		every = retryWaiting
	}
	if every > 0 && !s.isStopping() {
		s.watch = time.AfterFunc(every, s.reloadIfChanged)
	}
}

func (s *Server) reloadIfChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if text := s.read(s.options.Source); text.digest != s.tried {
		_ = s.reload(text) // It logs and counts its failure.
	}
	s.armWatch()
}

func (s *Server) isStopping() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return false
	}
}

// Stop goes on answering through the lameduck time, answers what has come in by then, and ends. Closing hurry cuts
// the lameduck time short.
func (s *Server) Stop(hurry <-chan struct{}) {
	close(s.stopping)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armWatch()
	if lameduck := max(s.current.settings.Lameduck, s.options.Lameduck); lameduck > 0 {
		s.log.Plugin("health").Infof("Going into lameduck mode for %s", lameduck)
		select {
		case <-time.After(lameduck):
		case <-hurry:
		}
	}
	s.endInspection()
	s.kernel.close()
	s.sockets.close()
	s.background.Wait()
	if s.waiting != nil {
		s.waiting.End()
	}
	s.current.End()
	s.engine.Close()
}
