package catalog

import (
	"iter"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// probed bounds the search for an address under a partial name. Past it the name counts as existing, which is the
// harmless way to be wrong.
const probed = 64

// Reverse answers for the name of a network or an address. The names of Services end in suffix.
func (z *Zone) Reverse(q *pipeline.Query, network netip.Prefix, side cluster.Side, suffix string) *pipeline.Answer {
	shared := z.Fallthrough.Contain(q.Name)
	switch {
	case shared && !network.IsSingleIP(): // The tree above the addresses is then someone else's.
		return z.Next.Serve(q)
	case shared && !isPrivate(network.Addr()) && !z.Known(q.Reuse): // Most likely an outside name, so it does not wait.
		return z.Next.Serve(q)
	case !z.Await(q):
		return z.Unknown(q)
	case !network.IsSingleIP():
		namespaces := z.NamespacesWithin(q.Reuse, side, network, probed)
		if len(namespaces) == probed || slices.ContainsFunc(namespaces, func(name string) bool { return z.Shows(q.Reuse, name) }) {
			return z.Answer(q)
		}
		return z.Missing(q)
	}
	records := z.pointers(q.Reuse, q.Name, network.Addr(), side, suffix)
	switch {
	case len(records) == 0:
		return z.Missing(q)
	case q.Type != dns.TypePTR:
		return z.Answer(q)
	}
	return z.Answer(q, records...)
}

// isPrivate includes 100.64.0.0/10, which many clusters use.
func isPrivate(address netip.Addr) bool {
	return address.IsPrivate() || netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10).Contains(address)
}

func (z *Zone) pointers(d cluster.Dependent, name string, address netip.Addr, side cluster.Side, suffix string) (records []dns.RR) {
	seen := map[string]bool{}
	add := func(labels string) {
		if !seen[labels] {
			seen[labels] = true
			records = append(records, &dns.PTR{Hdr: pipeline.Header(name, dns.TypePTR, z.TTL), Ptr: dnsname.Join(labels, suffix)})
		}
	}
	for _, key := range z.ServicesAt(d, side, address) {
		if z.Shows(d, key.Namespace()) {
			add(string(key))
		}
	}
	if len(records) > 0 || side == cluster.Outside {
		return records
	}
	for slice := range z.SlicesAt(d, address).All() {
		if !z.Shows(d, slice.Service.Namespace()) {
			continue
		}
		for endpoint := range slice.Endpoints.All() {
			if endpoint.Address == address {
				add(EndpointName(endpoint, string(slice.Service)))
			}
		}
	}
	return records
}

// Pointers ranges over the records of a reverse zone, for a transfer.
func (z *Zone) Pointers(side cluster.Side, suffix string) iter.Seq[dns.RR] {
	return func(yield func(dns.RR) bool) {
		for address := range z.AllAddresses(side) {
			name, _ := dns.ReverseAddr(address.String())
			if !dnsname.Under(name, z.Apex) {
				continue
			}
			for _, rr := range z.pointers(cluster.Untracked{}, name, address, side, suffix) {
				if !yield(rr) {
					return
				}
			}
		}
	}
}
