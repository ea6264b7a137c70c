package zone

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// builder gathers a zone's records in the order of its files, and indexes them once it knows how many there are.
type builder struct {
	names   []byte // The owner of each run, end to end.
	runs    []run
	records []record
	data    []byte
}

// run is some records in a row with one owner.
type run struct {
	name, records span
	node          uint32
}

func (b *builder) add(header *dns.RR_Header, data []byte) {
	if len(b.runs) == 0 || string(b.names[b.runs[len(b.runs)-1].name.from:]) != header.Name {
		from := uint32(len(b.names))
		b.names = append(roomFor(b.names, len(header.Name)), header.Name...)
		b.runs = append(roomFor(b.runs, 1), run{name: span{from, uint32(len(b.names))}, records: span{from: uint32(len(b.records))}})
	}
	b.records = append(roomFor(b.records, 1), record{uint32(len(b.data)), header.Ttl, uint16(len(data)), header.Rrtype})
	b.runs[len(b.runs)-1].records.to, b.data = uint32(len(b.records)), append(roomFor(b.data, len(data)), data...)
}

// roomFor doubles a full list. Left to append, a long one would be copied five times over.
func roomFor[T any](list []T, more int) []T {
	if len(list)+more > cap(list) {
		return slices.Grow(list, len(list)+more)
	}
	return list
}

func (b *builder) build(origin string, soa *dns.SOA, warnf func(format string, args ...any)) *Zone {
	b.add(&dns.RR_Header{Name: origin, Rrtype: dns.TypeSOA}, nil)
	z := &Zone{origin: origin, soa: soa, index: make(map[string]uint32, len(b.runs)), data: bytes.Clone(b.data)}
	z.nodes, z.index[origin] = make([]span, 2, 2+len(b.runs)), 1
	names := string(b.names)
	for i, r := range b.runs {
		b.runs[i].node = z.number(names[r.name.from:r.name.to], warnf)
	}
	b.group(z)

	var signed []string
	tidy := make([]bool, len(z.nodes))
	for _, r := range b.runs {
		if tidy[r.node] {
			continue
		}
		owner, place := names[r.name.from:r.name.to], &z.nodes[r.node]
		n := z.tidied(z.records[place.from:place.to])
		place.to, tidy[r.node] = place.from+uint32(len(n)), true
		if len(n) > 1 && n.has(dns.TypeCNAME) && len(n)-len(n.set(dns.TypeRRSIG))-len(n.set(dns.TypeNSEC)) > 1 {
			warnf("%s has a CNAME record, which hides its other records", owner)
		}
		if n.has(dns.TypeNSEC) && dnsname.Under(owner, origin) {
			signed = append(signed, owner)
		}
	}
	z.chain = inOrder(slices.Values(signed))
	return z
}

// number returns the number of an owner's node, which it adds if need be, as it does the names above it.
func (z *Zone) number(owner string, warnf func(format string, args ...any)) uint32 {
	number, known := z.index[owner]
	if number == emptyNode {
		number, z.nodes = uint32(len(z.nodes)), append(z.nodes, span{})
		z.index[owner] = number
	}
	switch {
	case known:
	case dnsname.Under(owner, z.origin):
		for parent := dnsname.Parent(owner); parent != z.origin; parent = dnsname.Parent(parent) {
			if _, known := z.index[parent]; known {
				break
			}
			z.index[parent] = emptyNode
		}
	default:
		warnf("%s lies outside the zone %s, so queries for it are not answered from here", owner, z.origin)
	}
	return number
}

// group gives the zone its records, with those of each node in a row.
func (b *builder) group(z *Zone) {
	for _, r := range b.runs {
		z.nodes[r.node].to += r.records.to - r.records.from
	}
	var total uint32
	for i, counted := range z.nodes {
		z.nodes[i], total = span{total, total}, total+counted.to
	}
	z.records = make([]record, total)
	for _, r := range b.runs {
		place := &z.nodes[r.node]
		place.to += uint32(copy(z.records[place.to:], b.records[r.records.from:r.records.to]))
	}
}

// tidied sorts a node, and drops repeated records, which RFC 2181 forbids in an answer.
func (z *Zone) tidied(n node) node {
	if len(n) < 2 {
		return n
	}
	byData := func(a, b record) int {
		return cmp.Or(cmp.Compare(a.rrtype, b.rrtype), bytes.Compare(z.dataOf(a), z.dataOf(b)))
	}
	// Data lies in the order of the files, which clients' choice of an address may go by.
	slices.SortFunc(n, func(a, b record) int { return cmp.Or(byData(a, b), cmp.Compare(a.start, b.start)) })
	n = slices.CompactFunc(n, func(a, b record) bool { return byData(a, b) == 0 })
	slices.SortFunc(n, func(a, b record) int { return cmp.Or(cmp.Compare(a.rrtype, b.rrtype), cmp.Compare(a.start, b.start)) })
	return n
}
