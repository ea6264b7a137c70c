// Package table is a bounded cache that readers use without a lock, and that a scan of one-off keys cannot flush.
//
// It evicts by S3-FIFO (Yang et al., SOSP 2023): a new entry is on probation in a small queue, and moves to the main
// one only if it is used there, or if its key was dropped from probation not long ago.
package table

import (
	"bytes"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/keeldns/keeldns/internal/queue"
)

const (
	maxUses = 3
	// maxSiblings bounds the entries with one key, and so the time of a look-up.
	maxSiblings = 16
)

// Limits bound a Table. Entries may be zero for no bound.
type Limits struct {
	Bytes, Entries int
	// Probation, if not zero, bounds the bytes of entries that have not been used again, even while there is room.
	Probation int
	// Pool, if not nil, is a further bound on bytes, shared with other tables.
	Pool *Pool
}

// Pool bounds several tables together. While it is overdrawn, a table with more than half an even share makes room for its
// new entries itself. One with less may still grow, so that an idle table cannot starve it.
type Pool struct {
	Bytes       int
	used, users atomic.Int64
}

func (p *Pool) refuses(bytes int) bool {
	return p != nil && p.used.Load() > int64(p.Bytes) && int64(bytes) > int64(p.Bytes)/max(1, p.users.Load())/2
}

// Table maps keys to values. A key can have several.
type Table[V any] struct {
	buckets atomic.Pointer[[]atomic.Pointer[Entry[V]]]
	seed    maphash.Seed
	limits  Limits
	_       [64]byte // Keeps writers off the cache line that readers need.

	mu              sync.Mutex
	probation, main segment[V]
	pooled          int      // The bytes that the Pool knows of.
	ghosts          []uint32 // Hashes of keys dropped from probation, each in the slot that it selects.
}

// segment is one of a Table's two queues.
type segment[V any] struct {
	queue.Queue[Entry[V], *Entry[V]]
	bytes int
}

func (s *segment[V]) push(e *Entry[V]) {
	s.Push(e)
	s.bytes += int(e.size)
}

func (s *segment[V]) remove(e *Entry[V]) {
	s.Remove(e)
	s.bytes -= int(e.size)
}

// New returns an empty Table.
func New[V any](limits Limits) *Table[V] {
	t := &Table[V]{seed: maphash.MakeSeed(), limits: limits}
	t.Clear()
	return t
}

// Find returns the first entry with the key, or nil. While the table grows it may miss one.
func (t *Table[V]) Find(key []byte) *Entry[V] { return t.find(key, uint32(maphash.Bytes(t.seed, key))) }

func (t *Table[V]) find(key []byte, hash uint32) *Entry[V] {
	for e := t.bucket(hash).Load(); e != nil; e = e.next.Load() {
		if e.hash == hash && bytes.Equal(e.key, key) {
			return e
		}
	}
	return nil
}

// Sibling returns the next entry with the same key, or nil.
func (e *Entry[V]) Sibling() *Entry[V] {
	for other := e.next.Load(); other != nil; other = other.next.Load() {
		if other.hash == e.hash && bytes.Equal(other.key, e.key) {
			return other
		}
	}
	return nil
}

// Use notes that the entry was of use, which keeps it longer.
func (e *Entry[V]) Use() {
	if uses := e.uses.Load(); uses < maxUses {
		e.uses.Store(uses + 1)
	}
}

// Put adds an entry whose Value refers to size bytes outside it. It takes the place, and the standing, of the first
// entry with its key for which replaces is true; a nil replaces is always true. It returns how many others had to go.
func (t *Table[V]) Put(e *Entry[V], size int, replaces func(old *V) bool) (evicted int) {
	e.hash, e.size = uint32(maphash.Bytes(t.seed, e.key)), e.size+int32(size)
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.find(e.key, e.hash)
	for siblings := 1; old != nil && replaces != nil && !replaces(&old.Value) && siblings < maxSiblings; siblings++ {
		old = old.Sibling()
	}
	link := t.bucket(e.hash)
	if old != nil {
		e.uses.Store(old.uses.Load())
		e.next.Store(old.next.Load())
		t.linkTo(old).Store(e)
		old.next.Store(nil)
		e.inMain = old.inMain
		t.segmentOf(old).remove(old)
	} else {
		e.next.Store(link.Load())
		link.Store(e)
		e.inMain = *t.ghost(e.hash) == e.hash
	}
	t.segmentOf(e).push(e)
	if evicted = t.shrink(); 2*t.count() > len(*t.buckets.Load()) {
		t.grow()
	}
	return evicted
}

// Delete removes the first entry with the key, and reports whether there was one.
func (t *Table[V]) Delete(key []byte) bool {
	if t.Find(key) == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.Find(key)
	if e != nil {
		t.drop(e)
		t.account()
	}
	return e != nil
}

// DeleteFunc removes the entries for which ended is true. Writers wait while it goes through them all.
func (t *Table[V]) DeleteFunc(ended func(*V) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range []*segment[V]{&t.probation, &t.main} {
		for e := q.Oldest(); e != nil; {
			newer := e.Newer()
			if ended(&e.Value) {
				t.drop(e)
			}
			e = newer
		}
	}
	t.account()
}

// Clear removes all entries.
func (t *Table[V]) Clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buckets.Store(new(make([]atomic.Pointer[Entry[V]], 16)))
	t.probation, t.main, t.ghosts = segment[V]{}, segment[V]{}, make([]uint32, 32)
	t.account()
}

// Size returns the number of entries and their bytes.
func (t *Table[V]) Size() (entries, size int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count(), t.bytes()
}

func (t *Table[V]) bytes() int { return t.probation.bytes + t.main.bytes }

// account brings the Pool up to date.
func (t *Table[V]) account() {
	if t.limits.Pool != nil {
		t.limits.Pool.users.Add(int64(min(t.bytes(), 1) - min(t.pooled, 1)))
		t.limits.Pool.used.Add(int64(t.bytes() - t.pooled))
		t.pooled = t.bytes()
	}
}

func (t *Table[V]) count() int { return t.probation.Len() + t.main.Len() }

func (t *Table[V]) bucket(hash uint32) *atomic.Pointer[Entry[V]] {
	buckets := *t.buckets.Load()
	return &buckets[int(hash)&(len(buckets)-1)]
}

func (t *Table[V]) ghost(hash uint32) *uint32 { return &t.ghosts[int(hash)&(len(t.ghosts)-1)] }

func (t *Table[V]) linkTo(e *Entry[V]) *atomic.Pointer[Entry[V]] {
	link := t.bucket(e.hash)
	for link.Load() != e {
		link = &link.Load().next
	}
	return link
}

func (t *Table[V]) segmentOf(e *Entry[V]) *segment[V] {
	if e.inMain {
		return &t.main
	}
	return &t.probation
}

// drop cuts the entry's link too, so that whoever still holds it keeps no other entries alive. A reader that stands
// on it at that moment misses.
func (t *Table[V]) drop(e *Entry[V]) {
	t.linkTo(e).Store(e.next.Swap(nil))
	t.segmentOf(e).remove(e)
}

func (t *Table[V]) shrink() (evicted int) {
	for {
		t.account()
		full := t.bytes() > t.limits.Bytes || t.limits.Entries > 0 && t.count() > t.limits.Entries ||
			t.limits.Pool.refuses(t.bytes())
		crowded := t.limits.Probation > 0 && t.probation.bytes > t.limits.Probation
		var e *Entry[V]
		switch {
		case crowded || full && t.probation.Len() > t.count()/10:
			e = t.probation.Oldest()
		case full:
			e = t.main.Oldest()
		default:
			return evicted
		}
		if uses := e.uses.Load(); uses > 0 {
			t.segmentOf(e).remove(e)
			e.inMain = true
			e.uses.Store(uses - 1)
			t.main.push(e)
			continue
		}
		if t.drop(e); !e.inMain {
			*t.ghost(e.hash) = e.hash
		}
		evicted++
	}
}

func (t *Table[V]) grow() {
	old := *t.buckets.Load()
	buckets := make([]atomic.Pointer[Entry[V]], 2*len(old))
	for i := range old {
		for e := old[i].Load(); e != nil; {
			link := &buckets[int(e.hash)&(len(buckets)-1)]
			following := e.next.Swap(link.Load())
			link.Store(e)
			e = following
		}
	}
	t.buckets.Store(&buckets)
	t.ghosts = make([]uint32, len(buckets))
}
