package hosts

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"net/netip"
	"slices"
	"sort"
	"strings"
)

// table is a set of names with addresses that does not change. It holds no pointer for each entry, so that the
// garbage collector has nothing to look at.
type table struct {
	names     string  // All of them, end to end, in the order of the file.
	byName    []entry // Sorted by the name's hash, by name, and then in the order of the file.
	byAddress []int32 // Indexes into byName of the entries with a PTR record, by address and then in that order.

	seed         maphash.Seed
	hasWildcards bool

	// What was wrong with the file, and whether all of it was.
	warnings []string
	unsound  bool
}

type entry struct {
	start, end uint32 // Of the name.
	hash       uint32
	address    [16]byte
}

func (t *table) name(e entry) string { return t.names[e.start:e.end] }

func (t *table) hash(name string) uint32 { return uint32(maphash.String(t.seed, name)) }

func (t *table) isWildcard(e entry) bool { return t.names[e.start] == '*' }

func (e entry) addr() netip.Addr { return netip.AddrFrom16(e.address).Unmap() }

// forward returns the entries for a name.
func (t *table) forward(name string) []entry {
	hash := t.hash(name)
	alike := equalRange(t.byName, func(e entry) int { return cmp.Compare(e.hash, hash) })
	return equalRange(alike, func(e entry) int { return strings.Compare(t.name(e), name) })
}

// reverse returns the indexes of the entries for an address.
func (t *table) reverse(address netip.Addr) []int32 {
	wanted := address.As16()
	return equalRange(t.byAddress, func(i int32) int { return bytes.Compare(t.byName[i].address[:], wanted[:]) })
}

// equalRange returns the part of a sorted list for which compare is zero.
func equalRange[T any](list []T, compare func(T) int) []T {
	list = list[sort.Search(len(list), func(i int) bool { return compare(list[i]) >= 0 }):]
	if len(list) == 0 || compare(list[0]) != 0 {
		return nil
	}
	return list[:sort.Search(len(list), func(i int) bool { return compare(list[i]) > 0 })]
}

// tableBuilder gathers the entries of a table.
type tableBuilder struct {
	names   []byte
	entries []entry
}

func (b *tableBuilder) add(name string, address netip.Addr) {
	start := len(b.names)
	b.names = append(b.names, name...)
	b.entries = append(b.entries, entry{start: uint32(start), end: uint32(len(b.names)), address: address.As16()})
}

// build drops repeated entries, which RFC 2181 forbids in an answer.
func (b *tableBuilder) build(withReverse bool) *table {
	t := &table{names: string(b.names), seed: maphash.MakeSeed(), byName: make([]entry, 0, len(b.entries))}
	for i, e := range b.entries {
		b.entries[i].hash, t.hasWildcards = t.hash(t.name(e)), t.hasWildcards || t.isWildcard(e)
	}
	order := orderBy(b.entries, func(e *entry) uint32 { return e.hash })
	for len(order) > 0 {
		first, hash := len(t.byName), b.entries[order[0]].hash
		for ; len(order) > 0 && b.entries[order[0]].hash == hash; order = order[1:] {
			t.byName = append(t.byName, b.entries[order[0]])
		}
		if alike := t.byName[first:]; len(alike) > 1 {
			t.byName = t.byName[:first+len(t.tidied(alike))]
		}
	}
	if !withReverse {
		return t
	}
	// Files tend to be in order of their addresses, or to have only one, so the file's order is a quick start.
	t.byAddress = orderBy(t.byName, func(e *entry) uint32 { return e.start })
	t.byAddress = slices.DeleteFunc(t.byAddress, func(i int32) bool { return t.isWildcard(t.byName[i]) })
	slices.SortFunc(t.byAddress, func(i, j int32) int { return compareAddresses(&t.byName[i], &t.byName[j]) })
	return t
}

// orderBy returns the indexes of the entries, in order of a number. Sorting plain numbers is several times quicker than
// sorting entries.
func orderBy(entries []entry, number func(*entry) uint32) []int32 {
	keys, order := make([]uint64, len(entries)), make([]int32, len(entries))
	for i := range entries {
		keys[i] = uint64(number(&entries[i]))<<32 | uint64(i)
	}
	slices.Sort(keys)
	for i, key := range keys {
		order[i] = int32(key)
	}
	return order
}

func compareAddresses(x, y *entry) int {
	return cmp.Or(bytes.Compare(x.address[:], y.address[:]), cmp.Compare(x.start, y.start))
}

// tidied drops the repeats among entries with one hash, and sorts the rest.
func (t *table) tidied(alike []entry) []entry {
	slices.SortFunc(alike, func(x, y entry) int { return cmp.Or(strings.Compare(t.name(x), t.name(y)), compareAddresses(&x, &y)) })
	alike = slices.CompactFunc(alike, func(x, y entry) bool { return x.address == y.address && t.name(x) == t.name(y) })
	// Clients tend to use the first address, so the file's order counts.
	slices.SortFunc(alike, func(x, y entry) int {
		return cmp.Or(strings.Compare(t.name(x), t.name(y)), cmp.Compare(x.start, y.start))
	})
	return alike
}
