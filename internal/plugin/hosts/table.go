package hosts

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"sort"
	"strings"
)

// table is a set of names with addresses that does not change. It holds no pointer for each entry, so that the
// garbage collector has nothing to look at.
type table struct {
	names     string  // All of them, end to end, in the order of the file.
	byName    []entry // Sorted by name, and then in the order of the file.
	byAddress []int32 // Indexes into byName of the entries with a PTR record, by address and then in that order.

	hasWildcards bool
}

type entry struct {
	start, end uint32 // Of the name.
	address    [16]byte
}

func (t *table) name(e entry) string { return t.names[e.start:e.end] }

func (e entry) addr() netip.Addr { return netip.AddrFrom16(e.address).Unmap() }

// forward returns the entries for a name.
func (t *table) forward(name string) []entry {
	return equalRange(t.byName, func(e entry) int { return strings.Compare(t.name(e), name) })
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
	b.entries = append(b.entries, entry{uint32(start), uint32(len(b.names)), address.As16()})
}

// build drops repeated entries, which RFC 2181 forbids in an answer.
func (b *tableBuilder) build(withReverse bool) *table {
	t := &table{names: string(b.names)}
	slices.SortFunc(b.entries, func(x, y entry) int {
		if order := strings.Compare(t.name(x), t.name(y)); order != 0 {
			return order
		}
		return cmp.Or(bytes.Compare(x.address[:], y.address[:]), cmp.Compare(x.start, y.start))
	})
	t.byName = slices.Clone(slices.CompactFunc(b.entries, func(x, y entry) bool {
		return x.address == y.address && t.name(x) == t.name(y)
	}))
	// The sort left each name's entries by address, but clients tend to use the first, so the file's order counts.
	for rest := t.byName; len(rest) > 0; {
		n := 1
		for n < len(rest) && t.name(rest[n]) == t.name(rest[0]) {
			n++
		}
		slices.SortFunc(rest[:n], func(x, y entry) int { return cmp.Compare(x.start, y.start) })
		rest = rest[n:]
	}
	t.hasWildcards = len(t.byName) > 0 && t.name(t.byName[0])[0] == '*' // It sorts before all that a name can hold.
	if !withReverse {
		return t
	}
	t.byAddress = make([]int32, 0, len(t.byName))
	for i, e := range t.byName {
		if t.names[e.start] != '*' {
			t.byAddress = append(t.byAddress, int32(i))
		}
	}
	slices.SortFunc(t.byAddress, func(i, j int32) int {
		x, y := &t.byName[i], &t.byName[j]
		return cmp.Or(bytes.Compare(x.address[:], y.address[:]), cmp.Compare(x.start, y.start))
	})
	return t
}
