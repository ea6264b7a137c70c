//go:build linux

package kernel

import (
	"net/netip"
	"sync/atomic"
	"unsafe"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/replies"
)

const (
	maxUses = 3
	// maxSteps bounds the work for one offer. The next one goes on from there.
	maxSteps = 32
	removed  = -1
)

// store is the process's side of the shared memory, for one goroutine at a time.
//
// New records join the ring at its head. While there is room any may, so that a query's second asking is a hit.
// After that, only one that has been offered before may displace another, so one-off names evict nothing. The
// oldest record then goes, unless it has been used, in which case it moves to the head.
type store struct {
	control  *control
	cells    []atomic.Uint64
	hits     []atomic.Uint32
	ring     []byte
	ringSize uint64
	versions *versions

	// count hears of a record's hits, at the latest when it is removed.
	count     func(r record, a replies.Account, hits uint32)
	evictions *metrics.Counter
	watcher   *watcher // Nil unless somebody is watching.

	notes         []note // A circular queue in the order of the ring.
	oldest, noted int
	owners        []int32  // For each cell in use, the index of its note.
	ghosts        []uint32 // Tags of keys that found no room.
	head          uint64
	entries       int
	kept          int // The Size of all accounts.
	serial        uint16
	lastVersion   uint16
}

// note is what the process alone knows of a record.
type note struct {
	account replies.Account
	at      uint64 // In the ring, as if that never wrapped.
	cell    int32  // Or removed, while the record's place has yet to be reclaimed.
	size    uint16
	uses    uint8
}

// record is a header, a key and a reply.
type record []byte

func (r record) header() *header { return view[header](r) }

func (r record) contents() (to netip.AddrPort, query, reply []byte) {
	to, query, reply = splitKey(r[headerSize:], int(r.header().addressSize))
	return to, query, reply[:r.header().replySize]
}

func newStore(l layout, table []byte, v *versions) *store {
	cells := l.buckets * ways
	return &store{
		control: view[control](table), versions: v,
		cells: views[atomic.Uint64](table[l.cells:], cells), hits: views[atomic.Uint32](table[l.hits:], cells),
		ring: table[l.ring:], ringSize: uint64(l.ringSize),
		notes: make([]note, l.records), owners: make([]int32, cells), ghosts: make([]uint32, l.records),
	}
}

// depend makes a header's validity end with the dependencies. It reports false if they have ended, or are too many.
func (s *store) depend(h *header, dependencies []change.Dependency) bool {
	used := 0
next:
	for _, d := range dependencies {
		index, ok := s.versionOf(d)
		version := s.versions[index].Load() // Before Holds, so that a Fire in between is seen by one or the other.
		if !ok || !d.Holds() {
			return false
		}
		for _, other := range h.dependencies[:used] {
			if other == index {
				continue next
			}
		}
		if used == maxDependencies {
			return false
		}
		h.dependencies[used], h.versionSum = index, h.versionSum+version
		used++
	}
	return true
}

// versionOf hands out the words in turn. Signals that come to share one only end each other's records early.
func (s *store) versionOf(d change.Dependency) (index uint16, ours bool) {
	spare := max(s.lastVersion+1, 1)
	offset := uintptr(unsafe.Pointer(d.Echo(&s.versions[spare]))) - uintptr(unsafe.Pointer(s.versions))
	if index = uint16(offset / 4); index == spare {
		s.lastVersion = spare
	}
	return index, offset < unsafe.Sizeof(*s.versions)
}

func (s *store) record(n *note) record { return s.ring[n.at%s.ringSize:][:n.size] }

// current is the program's own test of a record.
func (s *store) current(n *note, now uint64) bool {
	h, sum := s.record(n).header(), uint32(0)
	for _, index := range h.dependencies {
		sum += s.versions[index].Load()
	}
	return now < h.until && sum == h.versionSum
}

func (s *store) bucket(h hash) (first int) { return h.among(len(s.cells)/ways) * ways }

// find goes by the tag alone. Of two keys that share one, the second is left to the sockets.
func (s *store) find(h hash) *note {
	for way := range ways {
		cell := s.bucket(h) + way
		if value := s.cells[cell].Load(); value != 0 && value>>tagShift == h.tag() {
			return &s.notes[s.owners[cell]]
		}
	}
	return nil
}

// has reports whether the program can answer for the key.
func (s *store) has(h hash, now uint64) bool {
	n := s.find(h)
	return n != nil && s.current(n, now)
}

// admit finds a cell and room for a record in the place of any with its key, unless it has yet to earn them.
func (s *store) admit(h hash, size int, now uint64) (cell int, ok bool) {
	ghost := &s.ghosts[h.among(len(s.ghosts))]
	repeated := *ghost == uint32(h.tag())
	if old := s.find(h); old != nil {
		s.remove(old)
		repeated = true
	}
	if ok = s.makeRoom(size, repeated, now); ok {
		cell, ok = s.freeCell(h, repeated, now)
	}
	if !ok {
		*ghost = uint32(h.tag())
	}
	return cell, ok
}

func (s *store) makeRoom(size int, mayEvict bool, now uint64) bool {
	for range maxSteps {
		n := &s.notes[s.oldest]
		if s.noted == 0 || s.noted < len(s.notes) && s.head+uint64(size)-n.at <= s.ringSize {
			return true
		}
		if n.cell != removed && !s.release(n, mayEvict, now) && !mayEvict {
			return false
		}
		kept := *n
		*n = note{cell: removed} // A record that moves must leave no account behind.
		s.oldest, s.noted = (s.oldest+1)%len(s.notes), s.noted-1
		if kept.cell != removed {
			tag := s.cells[kept.cell].Swap(0) >> tagShift
			s.push(tag, s.record(&kept), kept)
		}
	}
	return false
}

func (s *store) freeCell(h hash, mayEvict bool, now uint64) (cell int, ok bool) {
	first := s.bucket(h)
	for cell := first; cell < first+ways; cell++ {
		if s.cells[cell].Load() == 0 {
			return cell, true
		}
	}
	for cell := first; cell < first+ways; cell++ {
		if s.release(&s.notes[s.owners[cell]], mayEvict, now) {
			return cell, true
		}
	}
	return 0, false
}

// release removes a record that has ended, or if it may, one that has run out of uses. It costs any other a use.
func (s *store) release(n *note, mayEvict bool, now uint64) bool {
	if s.current(n, now) {
		if !mayEvict {
			return false
		}
		if s.settle(n); n.uses > 0 {
			n.uses--
			return false
		}
		s.evictions.Inc()
	}
	s.remove(n)
	return true
}

// put adds a record in the cell that admit has just given.
func (s *store) put(h hash, cell int, r record, account replies.Account) {
	s.push(h.tag(), r, note{account: account, cell: int32(cell), size: uint16(len(r))})
	s.entries, s.kept = s.entries+1, s.kept+account.Size()
}

// room is the Size that one more account may have.
func (s *store) room() int { return len(s.notes)*keptPerRecord - s.kept }

func (s *store) push(tag uint64, r record, n note) {
	index := (s.oldest + s.noted) % len(s.notes)
	n.at = s.head
	copy(s.record(&n), r)
	s.notes[index], s.owners[n.cell] = n, int32(index)
	s.head, s.noted, s.serial = s.head+uint64(n.size), s.noted+1, max(s.serial+1, 1)
	s.cells[n.cell].Store(tag<<tagShift | uint64(s.serial)<<serialShift | n.at%s.ringSize/word)
}

func (s *store) remove(n *note) {
	s.drainSamples()
	s.cells[n.cell].Swap(0) // Unlike Store, it also comes before all later writes.
	s.settle(n)
	s.entries, s.kept = s.entries-1, s.kept-n.account.Size()
	n.cell, n.account = removed, replies.Account{}
}

func (s *store) settle(n *note) {
	if counter := &s.hits[n.cell]; counter.Load() > 0 {
		hits := counter.Swap(0)
		n.uses = uint8(min(uint64(n.uses)+uint64(hits), maxUses))
		s.count(s.record(n), n.account, hits)
	}
}

// sweep counts all hits so far, and removes the records for which ends is true.
func (s *store) sweep(ends func(*note) bool) {
	for i := range s.noted {
		if n := &s.notes[(s.oldest+i)%len(s.notes)]; n.cell != removed && ends(n) {
			s.remove(n)
		} else if n.cell != removed {
			s.settle(n)
		}
	}
}
