// Package node is what makes the server a per-node resolver in node-cache's place: its Corefile comes from a template,
// it owns an address and rules, and it leaves the node with DNS whenever and however it ends.
package node

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/node/host"
	"github.com/keeldns/keeldns/internal/server"
)

// Agent accompanies one server. Call Prepare before that starts, Serve once it has, Yield before it stops, and Close at
// the end, however far it came.
type Agent struct {
	options    *Options
	layout     host.Layout
	log        logging.Logger
	registry   *metrics.Registry
	problems   *problems
	repairs    *metrics.Counters
	source     *source
	heartbeats []*heartbeat // None without rules.
	// checkNow asks for a check of the link and the rules ahead of time.
	checkNow chan struct{}
	// blocked, if not nil, is why the agent takes no lease.
	blocked atomic.Pointer[host.Blocked]
	// succeeds says that an earlier agent's rules were there at the start, and ready that this one has been ready since.
	succeeds bool
	ready    atomic.Bool
	// These belong to repairRules.
	version                   host.Version
	suspectUntil, lastChecked clock.Instant

	// These two are nil until Serve.
	server  *server.Server
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New checks the Options. Files and variables are read from system.
func New(options *Options, system corefile.Source, log logging.Logger) (*Agent, error) {
	layout, err := options.layout(system.Getenv)
	if err != nil {
		return nil, err
	}
	layout.Born = time.Now()
	a := &Agent{options: options, layout: layout, log: log, registry: metrics.NewRegistry(), checkNow: make(chan struct{}, 1)}
	a.problems = newProblems(log, a.registry)
	a.source = &source{Source: system, options: options, problems: a.problems}
	if options.OwnsRules {
		for _, address := range options.Addresses {
			a.heartbeats = append(a.heartbeats, &heartbeat{address: netip.AddrPortFrom(address, options.Port), blocked: &a.blocked})
		}
	}
	a.addMetrics()
	return a, nil
}

// Prepare puts the addresses in place, and tells the server what to serve there.
func (a *Agent) Prepare(s *server.Options) error {
	if a.options.OwnsLink {
		if _, err := a.layout.EnsureLink(); err != nil {
			return withAdvice(err)
		}
	}
	if err := a.inherit(); err != nil {
		a.log.Warningf("Cannot tell which addresses an earlier agent had: %v", withAdvice(err))
	}
	for _, address := range a.layout.HeldByIPVS() {
		a.log.Warningf("kube-proxy serves %s through IPVS, so its queries never reach the agent; "+
			"take it out of -localip, and point the kubelet's --cluster-dns at the node's own address", address)
	}
	if port := a.options.Port; a.options.OwnsRules && a.layout.PortRefused(port) {
		a.layout.ListenPort, s.Moved = a.options.SparePort, map[uint16]uint16{port: a.options.SparePort}
		a.log.Infof("Another program holds port %d, so the agent listens on %d and its rules send queries there", port, a.options.SparePort)
		if len(s.KernelCache) > 0 {
			s.KernelCache = nil
			a.log.Warningf("The kernel cache is off, since it works only on the port that clients ask")
		}
	}
	s.Corefile, s.Source, s.Endpoints = a.options.Corefile, a.source, a.endpoints()
	s.WarmFirst, s.AwaitHTTP = true, true
	if a.options.Watch {
		s.Adapt = a.options.fitToHost
	}
	return nil
}

// Serve begins to draw the node's queries to the server. It calls ready once all addresses and rules work.
func (a *Agent) Serve(s *server.Server, ready func()) {
	var ctx context.Context
	a.server = s
	ctx, a.stop = context.WithCancel(context.Background())
	a.running.Go(func() {
		a.source.follow(ctx, func() { _ = s.Reload() }) // The server reports its failure.
	})
	a.running.Go(func() { a.keep(ctx, ready) })
	a.running.Go(func() { settle(ctx, s.Trim) })
}

// keep installs the rules, and from then on repairs them and the link.
func (a *Agent) keep(ctx context.Context, ready func()) {
	installed := !a.options.OwnsRules || a.installRules()
	if installed {
		a.awaitForwarding(ctx)
	}
	if ctx.Err() != nil {
		return
	}
	for _, h := range a.heartbeats {
		a.running.Go(func() { h.run(ctx, a.log, a.nudge) })
	}
	ticker := time.NewTicker(a.options.RepairEvery)
	defer ticker.Stop()
	for {
		if installed && len(a.renewedWithin(host.Lease)) == len(a.heartbeats) && !a.ready.Swap(true) {
			ready()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-a.checkNow:
		}
		a.retire()
		if a.repairLink(); installed {
			a.repairRules()
		} else {
			installed = a.installRules()
		}
	}
}

func (a *Agent) nudge() {
	select {
	case a.checkNow <- struct{}{}:
	default:
	}
}

func (a *Agent) renewedWithin(d time.Duration) (addresses []netip.Addr) {
	for _, h := range a.heartbeats {
		if h.renewedWithin(d) {
			addresses = append(addresses, h.address.Addr())
		}
	}
	return addresses
}

func (a *Agent) installRules() bool {
	err := a.layout.InstallRules()
	a.problems.report(rulesProblem, withAdvice(err))
	return a.noteBlocked(err) || err == nil
}

// noteBlocked takes the outcome of some work on the rules. Another error leaves the last verdict standing.
func (a *Agent) noteBlocked(err error) bool {
	blocked, is := errors.AsType[*host.Blocked](err)
	if is || err == nil {
		a.blocked.Store(blocked)
	}
	return is
}

func (a *Agent) repairLink() {
	if a.options.OwnsLink {
		changed, err := a.layout.EnsureLink()
		a.repaired("link", changed, linkAddProblem, err)
	}
}

// repairRules reads the rules only after a change to the machine's ruleset. It goes on for the length of a lease, since
// some damage shows only once that has run out.
func (a *Agent) repairRules() {
	if !a.options.OwnsRules {
		return
	}
	if version, err := a.version.Next(); err != nil || version != a.version {
		a.version, a.suspectUntil = version, clock.Now().Add(host.Lease)
	} else if a.lastChecked > a.suspectUntil {
		return
	}
	began, renewed := clock.Now(), a.renewedWithin(host.Lease/2)
	changed, err := a.layout.RepairRules(renewed)
	a.noteBlocked(err)
	if a.repaired("rules", changed, rulesProblem, err); err == nil && len(renewed) == len(a.heartbeats) {
		a.lastChecked = began
	}
}

func (a *Agent) repaired(what string, changed bool, kind problem, err error) {
	if a.problems.report(kind, withAdvice(err)); changed {
		a.repairs.With(what).Inc()
		a.log.Infof("Put back what was missing of the %s", what)
	}
}

// Yield lets the leases run out while the server still answers. By the time that it returns, new queries go to the
// central replicas, unless a successor shares the port and renews the leases.
func (a *Agent) Yield() {
	a.stop()
	a.running.Wait()
	unsure := slices.ContainsFunc(a.heartbeats, func(h *heartbeat) bool { return h.overdue != 0 && clock.Now().Sub(h.overdue) < deadAfter })
	if len(a.renewedWithin(host.Lease)) == 0 && !unsure {
		return
	}
	for _, h := range a.heartbeats {
		_ = h.ask(host.DrainID) // At worst a connection is reset, and not closed.
	}
	time.Sleep(host.Lease + beatEvery/2)
	// On a starved node only the kernel knows. A lease that outlasts the wait is a successor's.
	for giveUp := time.Now().Add(4 * host.Lease); unsure && time.Now().Before(giveUp); time.Sleep(beatEvery) {
		leased, _ := a.layout.Leased() // Without rules there is nothing to wait for.
		unsure = len(leased) > 0
	}
}

// Close removes the link and the rules, unless the node still needs them: for a successor, or to fall back.
func (a *Agent) Close() error {
	switch {
	case a.layout.Listening():
		return nil
	case len(a.layout.Fallbacks) > 0 && a.stop != nil:
		return nil
	case len(a.layout.Fallbacks) > 0: // The server never started, and pods must be served even so.
		_, err := a.layout.RepairRules(nil)
		return withAdvice(err)
	case a.options.SkipTeardown:
		return nil
	}
	return remove(a.options, a.layout)
}

func remove(options *Options, layout host.Layout) (err error) {
	if options.OwnsRules {
		err = layout.RemoveRules()
	}
	if options.OwnsLink {
		err = errors.Join(err, layout.RemoveLink())
	}
	return withAdvice(err)
}
