//go:build linux

package kernel

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
)

// heartbeat is how often the lease is renewed and hits are counted.
const heartbeat = Lease / 3

// Table is the kernel table. It is a replies.Mirror.
type Table struct {
	loaded  *loaded
	network *network
	hasher  *hasher
	epoch   uint64 // The kernel's time at the zero Instant.
	hits    *metrics.Counter
	entries prometheus.Gauge

	mu        sync.Mutex
	store     *store // Nil once closed.
	resting   bool   // No beat is due.
	services  map[uint16][]*replies.Service
	addresses map[netip.Addr]bool
	draft     record
	exchange  pipeline.Exchange
}

// Open loads the program and attaches it. It answers nothing before Serve. The error is an *Unavailable.
func Open(options Options) (*Table, error) {
	if err := CheckPatterns(options.Interfaces); err != nil {
		return nil, &Unavailable{BadPattern, err}
	}
	l, hasher := newLayout(options.Bytes), newHasher(rand.Uint64)
	loaded, err := loadProgram(l, hasher)
	if err != nil {
		return nil, explain(err)
	}
	t := newTable(newStore(l, loaded.table, loaded.versions), hasher, options.Metrics)
	t.resting, t.loaded, t.network = true, loaded, &network{
		patterns: options.Interfaces, program: loaded.program, addresses: t.setAddresses, mtu: &t.store.control.mtu, log: options.Log,
		attached: options.Metrics.Gauges("keeldns_kernel_cache_interfaces", "Interfaces on which the kernel answers.").WithLabelValues(),
	}
	if err := t.network.start(); err != nil {
		loaded.close()
		return nil, explain(err)
	}
	options.Metrics.Gauges("keeldns_kernel_cache_bytes", "Memory that the kernel's table holds, full or not.").WithLabelValues().Set(float64(l.size))
	return t, nil
}

func newTable(s *store, h *hasher, registry *metrics.Registry) *Table {
	t := &Table{
		store: s, hasher: h, epoch: kernelEpoch(), draft: make(record, 0, maxRecord),
		hits:    registry.Counters("keeldns_kernel_cache_hits_total", "Replies given from the kernel.").With(),
		entries: registry.Gauges("keeldns_kernel_cache_entries", "Replies that the kernel can give.").WithLabelValues(),
	}
	s.count = t.count
	s.evictions = registry.Counters("keeldns_kernel_cache_evictions_total", "Replies dropped from the kernel for lack of room.").With()
	return t
}

// kernelEpoch errs on the early side, so that deadlines do too.
func kernelEpoch() (epoch uint64) {
	for range 3 { // In case the thread is interrupted between the two clocks.
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It fails only for an unknown clock.
		epoch = max(epoch, uint64(max(0, now.Nano()-int64(clock.Now()))))
	}
	return epoch
}

func (t *Table) kernelTime(i clock.Instant) uint64 { return t.epoch + uint64(i) }

// Offer implements replies.Mirror. It never waits: a query that matters will come again.
func (t *Table) Offer(r replies.Replay, e *pipeline.Exchange) {
	if outsize(e) || !t.mu.TryLock() {
		return
	}
	defer t.mu.Unlock()
	to := e.Client.Local
	if t.store == nil || !t.addresses[to.Addr()] {
		return
	}
	if t.resting {
		t.resting = false
		t.renewLocked()
		time.AfterFunc(heartbeat, t.beat)
	}
	k := appendKey(key(t.draft[headerSize:headerSize]), to, e.Request.Packet)
	hash, size := t.hasher.sum(k), headerSize+len(k)+padded(len(e.Reply))
	now := t.kernelTime(e.Arrived)
	if t.store.has(hash, now) {
		return
	}
	h, ok := t.describe(r, e)
	if !ok || !slices.ContainsFunc(t.services[to.Port()], func(s *replies.Service) bool { return r.From(s, e) }) {
		return
	}
	cell, ok := t.store.admit(hash, size, now)
	if !ok {
		return
	}
	if account := r.Account(t.store.room()); account.Size() <= t.store.room() {
		draft := record(r.Reply().AppendTo(t.draft[:headerSize+len(k)], &e.Request, 0))
		clear(draft[len(draft):size])
		*draft.header() = h
		t.store.put(hash, cell, draft[:size], account)
	}
}

// Fits implements replies.Mirror.
func (*Table) Fits(r replies.Replay, e *pipeline.Exchange) bool {
	ageing, dependencies := 0, map[change.Dependency]bool{}
	for range r.Reply().AgeingTTLs {
		ageing++
	}
	for _, d := range r.Dependencies() {
		dependencies[d] = true
	}
	return !outsize(e) && ageing <= maxAgeing && len(dependencies) <= maxDependencies
}

func outsize(e *pipeline.Exchange) bool {
	return len(e.Request.Packet) > maxQuery || len(e.Reply) > maxReply
}

// describe returns a reply's terms as the program reads them, if they fit.
func (t *Table) describe(r replies.Replay, e *pipeline.Exchange) (h header, ok bool) {
	h = header{
		until: t.kernelTime(r.Until()), agesFrom: t.kernelTime(r.AgesFrom()),
		replySize: uint16(len(e.Reply)), addressSize: uint16(e.Client.Local.Addr().BitLen() / 8),
	}
	ageing := 0
	for offset := range r.Reply().AgeingTTLs {
		if ageing == maxAgeing {
			return h, false
		}
		h.ageing[ageing] = uint16(offset)
		ageing++
	}
	return h, t.store.depend(&h, r.Dependencies())
}

// Serve empties the table. From then on it takes only the replies of the given Services, by UDP port.
func (t *Table) Serve(services map[uint16][]*replies.Service) {
	t.whileOpen(func() {
		t.store.sweep(func(*note) bool { return true })
		clear(t.store.control.ports[:])
		for port := range services {
			t.store.control.ports[port] = 1
		}
		t.services = services
	})
}

// setAddresses ends the replies from any address that the host has given up.
func (t *Table) setAddresses(own map[netip.Addr]bool) {
	t.whileOpen(func() {
		lost := false
		for address, usable := range t.addresses {
			lost = lost || usable && !own[address]
		}
		if t.addresses = own; lost {
			t.store.sweep(func(n *note) bool {
				to, _, _ := t.store.record(n).contents()
				return !own[to.Addr()]
			})
		}
	})
}

// Settle brings the metrics up to date with all that the program has done.
func (t *Table) Settle() { t.whileOpen(t.settleLocked) }

func (t *Table) settleLocked() {
	now := t.kernelTime(clock.Now())
	t.store.sweep(func(n *note) bool { return !t.store.current(n, now) })
	t.entries.Set(float64(t.store.entries))
}

func (t *Table) count(r record, account replies.Account, hits uint32) {
	to, query, reply := r.contents()
	t.exchange = pipeline.Exchange{Client: pipeline.Client{Local: to}, Reply: reply, Arrived: clock.Now(), Times: uint64(hits)}
	_ = t.exchange.Request.Parse(query) // It has been answered before.
	account.Count(&t.exchange)
	t.hits.Add(0, uint64(hits))
}

func (t *Table) renewLocked() { t.store.control.lease.Store(t.kernelTime(clock.Now().Add(Lease))) }

// beat renews the lease and counts hits, by which caches prefetch and evict. If there are none it lets the lease run
// out, and rests until the next offer, so that an idle process is never woken.
func (t *Table) beat() {
	t.whileOpen(func() {
		if t.store.control.answered.Swap(0) != 0 {
			t.renewLocked()
			t.settleLocked()
		}
		if t.resting = t.store.control.lease.Load() <= t.kernelTime(clock.Now()); !t.resting {
			time.AfterFunc(heartbeat, t.beat)
		}
	})
}

func (t *Table) whileOpen(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.store != nil {
		do()
	}
}

// Close takes the program off the interfaces, and counts its last hits. Offers after it do nothing.
func (t *Table) Close() {
	t.Serve(nil) // At once, since detaching takes some milliseconds for each interface.
	t.network.stop()
	t.whileOpen(func() {
		t.entries.Set(0)
		t.store = nil
		t.loaded.close()
	})
}
