// Package zone reads master files (RFC 1035) and serves them, for the file and auto directives.
package zone

import (
	"bytes"
	"cmp"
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
	// nodes has an empty entry for each name that exists only because others lie below it. It also has the names
	// outside the zone that the file gave, which only a CNAME can lead to.
	nodes map[string]node
	// chain lists the owners of NSEC records, in canonical order.
	chain []orderedName
}

// node is the records of one name, sorted by type and then in the order of the file.
type node []dns.RR

func rrtype(rr dns.RR) uint16 { return rr.Header().Rrtype }

// set returns the records of one type.
func (n node) set(wanted uint16) []dns.RR {
	n = n[sort.Search(len(n), func(i int) bool { return rrtype(n[i]) >= wanted }):]
	return n[:sort.Search(len(n), func(i int) bool { return rrtype(n[i]) > wanted })]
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
		if n, ok := z.nodes[owner]; ok {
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
		if n, ok := z.nodes[dnsname.Join("*", m.owner)]; ok {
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

// records ranges over copies of all the zone's records but its SOA, in canonical order.
func (z *Zone) records(yield func(dns.RR) bool) {
	for _, owner := range inOrder(maps.Keys(z.nodes)) {
		if !dnsname.Under(owner.name, z.origin) {
			continue
		}
		for _, rr := range z.nodes[owner.name] {
			if rrtype(rr) != dns.TypeSOA && !yield(dns.Copy(rr)) {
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

// tidied sorts a node, and drops repeated records, which RFC 2181 forbids in an answer.
func (n node) tidied() node {
	slices.SortStableFunc(n, func(a, b dns.RR) int { return cmp.Compare(rrtype(a), rrtype(b)) })
	kept := n[:0]
	for rest := n; len(rest) > 0; {
		set := rest.set(rrtype(rest[0]))
		if rest = rest[len(set):]; len(set) == 1 {
			kept = append(kept, set[0])
			continue
		}
		seen := map[string]bool{}
		for _, rr := range set {
			if data := rr.String()[len(rr.Header().String()):]; !seen[data] {
				seen[data], kept = true, append(kept, rr)
			}
		}
	}
	return kept
}
