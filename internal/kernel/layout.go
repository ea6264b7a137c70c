//go:build linux

package kernel

import (
	"sync/atomic"
	"unsafe"
)

// The process and the program share two pieces of memory.
//
// The table is a control block, the cells of a hash index, a hit counter for each cell, and a ring of records.
// A record is a header, a key and a reply, each padded with zeros to whole words.
//
// The versions are the words that change.Signals raise.

const (
	word = 8

	// maxQuery fits the longest name with an OPT record, and maxReply is what fits any IPv6 link.
	maxQuery = 288
	maxReply = 1232
	// maxKey is an IPv6 address, a UDP header and a query.
	maxKey    = 16 + udpHeader + maxQuery
	maxRecord = headerSize + maxKey + maxReply

	// maxDependencies and maxAgeing fill up a header of one cache line.
	maxDependencies = 8
	maxAgeing       = 12
	headerSize      = int(unsafe.Sizeof(header{}))

	// ways is the number of cells in a bucket, which is one cache line too.
	ways = 8

	// versionWords is the range of an index in a header. Word 0 never changes.
	versionWords = 1 << 16
)

type versions [versionWords]atomic.Uint32

type control struct {
	// lease is the kernel's time at which the program stops answering.
	lease atomic.Uint64
	// answered is set by the program at each hit, so that an idle process need not look at every counter.
	answered atomic.Uint32
	// mtu is the smallest among the interfaces.
	mtu atomic.Uint32
	_   [48]byte
	// ports is 1 for each that is served.
	ports   [1 << 16]byte
	samples samples
}

type header struct {
	// until and agesFrom are in the kernel's time.
	until, agesFrom uint64
	// versionSum is the sum of the words in dependencies. They only grow, so it changes when any of them does.
	versionSum             uint32
	replySize, addressSize uint16
	// dependencies are indexes of versions, and ageing the offsets of TTLs in the reply. The unused ones are zero.
	dependencies [maxDependencies]uint16
	ageing       [maxAgeing]uint16
}

// A cell is zero, or else holds 24 bits of a key's hash, a serial number of 16, and 24 that say at which word of the
// ring its record starts. The process empties a cell before it reuses the record's place, and the program reads the
// cell again after the record; the serial number makes sure that it sees the difference.
const (
	tagShift    = 40
	serialShift = 24
	placeMask   = 1<<serialShift - 1
)

// layout is the sizes of a table, and where its parts start.
type layout struct {
	records, buckets, ringSize int
	cells, hits, ring, size    int
}

const (
	// typicalRecord is a little less than a search-path NXDOMAIN takes.
	typicalRecord = 256
	// cellsPerRecord keeps all but 1% of the keys from finding their bucket full.
	cellsPerRecord = 2
	// keptPerRecord is a record's share of the room for what accounts keep alive, such as answers that a cache has evicted.
	keptPerRecord = 64
	// recordCost adds that, the cells with counter and owner, a ghost, and the process's note.
	recordCost = typicalRecord + keptPerRecord + cellsPerRecord*(word+4+4) + 4 + int(unsafe.Sizeof(note{}))
)

func newLayout(bytes int) (l layout) {
	const fixed = int(unsafe.Sizeof(control{})+unsafe.Sizeof(versions{})) + maxRecord
	l.records = min(max((bytes-fixed)/recordCost, 16), placeMask/(typicalRecord/word)) &^ (ways - 1)
	l.buckets, l.ringSize = l.records*cellsPerRecord/ways, l.records*typicalRecord
	l.cells = int(unsafe.Sizeof(control{}))
	l.hits = l.cells + l.buckets*ways*word
	l.ring = l.hits + l.buckets*ways*4
	l.size = l.ring + l.ringSize + maxRecord // The last record runs over the end instead of wrapping.
	return l
}

func padded(size int) int { return (size + word - 1) &^ (word - 1) }

// view treats shared memory as a T.
func view[T any](memory []byte) *T { return &views[T](memory, 1)[0] }

func views[T any](memory []byte, count int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[:count*int(unsafe.Sizeof(*new(T)))][0])), count)
}
