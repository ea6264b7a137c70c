package cluster

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/change"
)

// State says how far a Store can be trusted.
type State uint32

// The states.
const (
	// Unknown is a Store that must not be answered from.
	Unknown State = iota
	// Restored is one that holds a snapshot.
	Restored
	// Live is one whose source has delivered everything once. It stays so, even if the source then goes away.
	Live
)

// freshness follows a Store's State and age.
type freshness struct {
	created time.Time
	wanted  []Kind
	state   atomic.Uint32
	signal  *change.Signal
	synced  chan struct{}

	mu     sync.Mutex
	listed [kinds]bool
	heard  [kinds]time.Time
}

func (f *freshness) start(wanted []Kind, signal *change.Signal) {
	f.created, f.wanted, f.signal, f.synced = time.Now(), wanted, signal, make(chan struct{})
	for kind := range kinds {
		f.heard[kind] = f.created
	}
}

// Created is when the Store was made.
func (f *freshness) Created() time.Time { return f.created }

// State returns the present State.
func (f *freshness) State(d Dependent) State {
	if State(f.state.Load()) == Live {
		return Live // For good, so there is nothing to depend on.
	}
	d.DependOn(f.signal)
	return State(f.state.Load())
}

// Synced is closed once the Store is Live.
func (f *freshness) Synced() <-chan struct{} { return f.synced }

// AsOf is the last moment at which all of the Store was known to be current.
func (f *freshness) AsOf() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	oldest := f.heard[f.wanted[0]]
	for _, kind := range f.wanted {
		if f.heard[kind].Before(oldest) {
			oldest = f.heard[kind]
		}
	}
	return oldest
}

// Confirm notes that the objects of a kind are current.
func (f *freshness) Confirm(kind Kind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heard[kind] = time.Now()
}

// MarkRestored says that the Store holds a whole snapshot. Call it before the source starts.
func (f *freshness) MarkRestored(asOf time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for kind := range kinds {
		f.heard[kind] = asOf
	}
	f.change(Unknown, Restored)
}

// Expire stops answers from a snapshot, and reports whether there were any.
func (f *freshness) Expire() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.change(Restored, Unknown)
}

func (f *freshness) markListed(kind Kind) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listed[kind], f.heard[kind] = true, time.Now()
	missing := slices.ContainsFunc(f.wanted, func(kind Kind) bool { return !f.listed[kind] })
	if !missing && (f.change(Unknown, Live) || f.change(Restored, Live)) {
		close(f.synced)
	}
}

func (f *freshness) change(from, to State) bool {
	changed := f.state.CompareAndSwap(uint32(from), uint32(to))
	if changed {
		f.signal.Fire()
	}
	return changed
}
