package cluster

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"sort"
)

// addressIndex finds entries by address or by network. An address may belong to several.
type addressIndex struct {
	v4 sortedPairs[uint32]
	v6 sortedPairs[string]
}

func key4(address netip.Addr) uint32 {
	bytes := address.As4()
	return binary.BigEndian.Uint32(bytes[:])
}

func (x *addressIndex) add(address netip.Addr, owner *entry) {
	if address.Is4() {
		x.v4.add(key4(address), owner)
	} else if address.Is6() {
		x.v6.add(string(address.AsSlice()), owner)
	}
}

func (x *addressIndex) remove(address netip.Addr, owner *entry) {
	if address.Is4() {
		x.v4.remove(key4(address), owner)
	} else if bytes := address.As16(); address.Is6() {
		x.v6.remove(string(bytes[:]), owner)
	}
}

func (x *addressIndex) handOver(address netip.Addr, from, to *entry) {
	if address.Is4() {
		x.v4.handOver(key4(address), from, to)
	} else if bytes := address.As16(); address.Is6() {
		x.v6.handOver(string(bytes[:]), from, to)
	}
}

// at visits the owners of an address, until visit returns false.
func (x *addressIndex) at(address netip.Addr, visit func(*entry) bool) {
	x.within(netip.PrefixFrom(address, address.BitLen()), visit)
}

// within is like at, for all the addresses in a network.
func (x *addressIndex) within(network netip.Prefix, visit func(*entry) bool) {
	address := network.Masked().Addr()
	if address.Is4() {
		first := key4(address)
		x.v4.between(first, first|^uint32(0)>>network.Bits(), visit)
	} else if address.Is6() {
		first, last := address.As16(), address.As16()
		for bit := network.Bits(); bit < 128; bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		x.v6.between(string(first[:]), string(last[:]), visit)
	}
}

// appendAll appends every address, in its IPv6 form.
func (x *addressIndex) appendAll(all [][16]byte) [][16]byte {
	for _, run := range x.v4.runs {
		for _, pair := range run {
			mapped := [16]byte{10: 0xff, 11: 0xff}
			binary.BigEndian.PutUint32(mapped[12:], pair.key)
			all = append(all, mapped)
		}
	}
	for _, run := range x.v6.runs {
		for _, pair := range run {
			all = append(all, [16]byte([]byte(pair.key)))
		}
	}
	return all
}

// sortedPairs is a list in order of keys, cut into runs so that a change moves little. It takes half the memory of a
// map, and needs nothing more for keys that repeat or for ranges.
type sortedPairs[K uint32 | string] struct {
	runs [][]pair[K] // None is empty.

	// While batching, pairs are only gathered, to be sorted all at once. That is for filling an empty list.
	batching bool
	batch    []pair[K]
}

type pair[K uint32 | string] struct {
	key   K
	owner *entry
}

const (
	longestRun = 128
	// runGrowth is small since append's doubling would leave a third of the index unused.
	runGrowth = 32
)

// seek returns the place of the first pair whose key is not less than the given one.
func (p *sortedPairs[K]) seek(key K) (run, at int) {
	run = sort.Search(len(p.runs), func(i int) bool { return p.runs[i][len(p.runs[i])-1].key >= key })
	if run < len(p.runs) {
		at = sort.Search(len(p.runs[run]), func(i int) bool { return p.runs[run][i].key >= key })
	}
	return run, at
}

func (p *sortedPairs[K]) add(key K, owner *entry) {
	if p.batching {
		if len(p.batch) == cap(p.batch) {
			p.batch = slices.Grow(p.batch, len(p.batch)) // append would copy a long list far more often.
		}
		p.batch = append(p.batch, pair[K]{key, owner})
		return
	}
	run, at := p.seek(key)
	if len(p.runs) == 0 {
		p.runs = append(p.runs, nil)
	} else if run == len(p.runs) {
		run, at = run-1, len(p.runs[run-1])
	}
	pairs := p.runs[run]
	if len(pairs) == cap(pairs) {
		pairs = withRoom(pairs)
	}
	pairs = slices.Insert(pairs, at, pair[K]{key, owner})
	if p.runs[run] = pairs; len(pairs) >= longestRun {
		p.runs[run] = withRoom(pairs[:longestRun/2])
		p.runs = slices.Insert(p.runs, run+1, withRoom(pairs[longestRun/2:]))
	}
}

func (p *sortedPairs[K]) endBatch() {
	slices.SortFunc(p.batch, func(a, b pair[K]) int { return cmp.Compare(a.key, b.key) })
	for run := range slices.Chunk(p.batch, longestRun-runGrowth) {
		p.runs = append(p.runs, slices.Clone(run))
	}
	p.batching, p.batch = false, nil
}

func (p *sortedPairs[K]) find(key K, owner *entry) (run, at int, found bool) {
	for run, at = p.seek(key); run < len(p.runs); run, at = run+1, 0 {
		for pairs := p.runs[run]; at < len(pairs); at++ {
			if pairs[at].key != key || pairs[at].owner == owner {
				return run, at, pairs[at].key == key
			}
		}
	}
	return 0, 0, false
}

func (p *sortedPairs[K]) handOver(key K, from, to *entry) {
	if run, at, found := p.find(key, from); found {
		p.runs[run][at].owner = to
	}
}

func (p *sortedPairs[K]) remove(key K, owner *entry) {
	run, at, found := p.find(key, owner)
	if !found {
		return
	}
	switch pairs := slices.Delete(p.runs[run], at, at+1); {
	case len(pairs) == 0:
		p.runs = slices.Delete(p.runs, run, run+1)
	case cap(pairs)-len(pairs) > runGrowth+runGrowth/2:
		p.runs[run] = withRoom(pairs)
	default:
		p.runs[run] = pairs
	}
}

func (p *sortedPairs[K]) between(first, last K, visit func(*entry) bool) {
	for run, at := p.seek(first); run < len(p.runs); run, at = run+1, 0 {
		for _, pair := range p.runs[run][at:] {
			if pair.key > last || !visit(pair.owner) {
				return
			}
		}
	}
}

func withRoom[K uint32 | string](pairs []pair[K]) []pair[K] {
	return append(make([]pair[K], 0, len(pairs)+min(len(pairs)+1, runGrowth)), pairs...)
}
