// Package zone reads master files (RFC 1035) and serves them, for the file and auto directives.
package zone

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// Zone is one version of a zone. It does not change, and hands out only copies of its records.
type Zone struct {
	origin string
	soa    *dns.SOA
	// index gives each name's place in nodes. It also has the names outside the zone that the file gave, which only a
	// CNAME can lead to.
	index   map[string]uint32
	nodes   []span // Of records.
	records []record
	data    []byte
	// chain lists the owners of NSEC records, in canonical order.
	chain []orderedName
}

// span is a part of a list.
type span struct{ from, to uint32 }

// emptyNode is the node of each name that exists only because others lie below it.
const emptyNode = 0

// node is the records of one name, sorted by type and then in the order of the file.
type node []record

// lookUp returns a name's records, and whether it exists.
func (z *Zone) lookUp(name string) (n node, found bool) {
	number, found := z.index[name]
	return z.records[z.nodes[number].from:z.nodes[number].to], found
}

func (z *Zone) node(name string) node {
	n, _ := z.lookUp(name)
	return n
}

// set returns the records of one type.
func (n node) set(wanted uint16) node {
	n = n[sort.Search(len(n), func(i int) bool { return n[i].rrtype >= wanted }):]
	return n[:sort.Search(len(n), func(i int) bool { return n[i].rrtype > wanted })]
}

func (n node) has(wanted uint16) bool { return len(n.set(wanted)) > 0 }

// outcome says how a zone knows a name.
type outcome int

const (
	exists     outcome = iota
	wildcard           // A wildcard stands for it.
	delegated          // It lies at or below a zone cut.
	redirected         // It lies below a DNAME.
	missing
)

// match is the node that decides the answer for a name. For a missing name it is the closest encloser.
type match struct {
	outcome
	owner string
	node  node
}

// find follows RFC 1034, section 4.3.2, and RFC 4592, for a name that is under the origin.
func (z *Zone) find(name string, qtype uint16) match {
	// Going up, a cut or a DNAME overrides whatever was found below it.
	m, enclosed := match{outcome: missing}, false
	for owner := name; ; owner = dnsname.Parent(owner) {
		if n, ok := z.lookUp(owner); ok {
			switch {
			case owner != name && n.has(dns.TypeDNAME):
				m = match{redirected, owner, n}
			case owner != z.origin && n.has(dns.TypeNS) && (owner != name || qtype != dns.TypeDS):
				m = match{delegated, owner, n}
			case owner == name:
				m = match{exists, owner, n}
			case !enclosed:
				m = match{missing, owner, n}
			}
			enclosed = true
		}
		if owner == z.origin {
			break
		}
	}
	if m.outcome == missing {
		if n, ok := z.lookUp(dnsname.Join("*", m.owner)); ok {
			return match{wildcard, dnsname.Join("*", m.owner), n}
		}
	}
	return m
}

// covering returns the node whose NSEC record matches or covers a name.
func (z *Zone) covering(name string) (owner string) {
	if len(z.chain) == 0 {
		return ""
	}
	i, found := slices.BinarySearchFunc(z.chain, ordered(name), orderedName.compare)
	if !found {
		i = max(i-1, 0)
	}
	return z.chain[i].name
}

// contents ranges over copies of all the zone's records but its SOA, in canonical order.
func (z *Zone) contents(yield func(dns.RR) bool) {
	for _, owner := range inOrder(maps.Keys(z.index)) {
		if !dnsname.Under(owner.name, z.origin) {
			continue
		}
		for _, r := range z.node(owner.name) {
			if r.rrtype != dns.TypeSOA && !yield(z.unpack(owner.name, r)) {
				return
			}
		}
	}
}

// orderedName is a name with a key whose byte order is the canonical order of RFC 4034, section 6.1.
type orderedName struct {
	name string
	key  []byte
}

func ordered(name string) orderedName {
	var buffer [maxWireName]byte
	_, _ = dns.PackDomainName(name, buffer[:], 0, nil, false)
	var labels [][]byte
	for at := 0; at < len(buffer) && buffer[at] != 0; at += 1 + int(buffer[at]) {
		labels = append(labels, buffer[at+1:min(at+1+int(buffer[at]), len(buffer))])
	}
	// A zero ends each label, so the two lowest bytes are spelled as 1 0 and 1 1.
	key := make([]byte, 0, len(name))
	for _, label := range slices.Backward(labels) {
		for _, c := range label {
			if c <= 1 {
				key = append(key, 1)
			}
			key = append(key, c)
		}
		key = append(key, 0)
	}
	return orderedName{name, key}
}

func (a orderedName) compare(b orderedName) int { return bytes.Compare(a.key, b.key) }

func inOrder(names iter.Seq[string]) (all []orderedName) {
	for name := range names {
		all = append(all, ordered(name))
	}
	slices.SortFunc(all, orderedName.compare)
	return all
}
