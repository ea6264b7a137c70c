package table

import (
	"sync/atomic"
	"unsafe"

	"github.com/keeldns/keeldns/internal/queue"
)

// Entry is a value in a Table. Readers share it, so its Value must not change once it is there, other than atomically.
type Entry[V any] struct {
	next atomic.Pointer[Entry[V]] // In its bucket.
	key  []byte
	hash uint32
	uses atomic.Uint32

	Value V

	queue.Links[Entry[V]]
	size   int32
	inMain bool
}

// Size is the memory that the entry is charged for.
func (e *Entry[V]) Size() int { return int(e.size) }

// roomy is an Entry followed by an array of bytes.
type roomy[V, Bytes any] struct {
	Entry[V]
	bytes Bytes
}

// overhead is an entry's share of the buckets and ghosts, and of the allocator's rounding.
const overhead = 48

// NewEntry returns an Entry with a copy of the key, and an empty slice with room for so many bytes of its Value.
// If they are few, all three are one piece of memory, which spares a look-up several cache misses.
func NewEntry[V any](key []byte, room int) (e *Entry[V], _ []byte) {
	var bytes []byte
	switch need := len(key) + room; {
	case need <= 96:
		r := new(roomy[V, [96]byte])
		e, bytes = &r.Entry, r.bytes[:]
	case need <= 160:
		r := new(roomy[V, [160]byte])
		e, bytes = &r.Entry, r.bytes[:]
	case need <= 224:
		r := new(roomy[V, [224]byte])
		e, bytes = &r.Entry, r.bytes[:]
	default:
		e, bytes = new(Entry[V]), make([]byte, need)
	}
	e.key, e.size = bytes[:copy(bytes, key)], int32(int(unsafe.Sizeof(*e))+len(bytes)+overhead)
	return e, bytes[len(key):len(key)]
}
