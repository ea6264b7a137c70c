package catalog

import (
	"iter"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// Transfer returns what a plugin.ZoneSource does. Servers gives the NS records and their addresses.
func (z *Zone) Transfer(q *pipeline.Query, servers func() []dns.RR, contents iter.Seq[dns.RR]) (*dns.SOA, iter.Seq[dns.RR], error) {
	if !z.Await(q) {
		return z.SOA(q), nil, ErrUnknown
	}
	soa, first := z.SOA(q), servers()
	return soa, func(yield func(dns.RR) bool) {
		for _, rr := range first {
			if !yield(rr) {
				return
			}
		}
		contents(yield)
	}, nil
}

// Services ranges over the Services or ServiceImports that are shown, for a zone transfer.
func (z *Zone) Services(kind cluster.Kind) iter.Seq[cluster.Service] {
	return func(yield func(cluster.Service) bool) {
		for service := range z.AllServices(kind) {
			if z.Shows(cluster.Untracked{}, service.Namespace()) && !yield(service) {
				return
			}
		}
	}
}

// Records returns what a zone transfer holds for a whole Service, which is what queries for its names would get.
// Aliases is as for Selection.Services.
func (z *Zone) Records(whole Selection, aliases bool) (records []dns.RR) {
	if alias := whole.Alias(); alias != "" {
		records = append(records, z.CNAME(whole.Service, alias))
	} else {
		records = append(whole.Addresses(whole.Service, dns.TypeA, z.TTL), whole.Addresses(whole.Service, dns.TypeAAAA, z.TTL)...)
		if whole.Hosts != "" {
			services, _ := whole.Services(whole.Service, z.TTL, false)
			records = append(records, services...)
		}
	}
	type host struct {
		name string
		cluster.Host
	}
	var ports []Filter
	seenHosts, seenPorts := map[host]bool{}, map[Filter]bool{}
	for t := range whole.Targets {
		if h := (host{t.Name(), t.Host}); t.isEndpoint && t.Address.IsValid() && !seenHosts[h] {
			seenHosts[h], records = true, append(records, pipeline.AddressRecord(h.name, z.TTL, t.Address))
		}
		for port := range t.Ports.All() {
			if f := (Filter{Port: port.Name, Protocol: port.Protocol}); port.Name != "" && !seenPorts[f] {
				seenPorts[f], ports = true, append(ports, f)
			}
		}
	}
	for _, filter := range ports {
		port := whole.Where(filter)
		services, _ := port.Services("_"+filter.Port+"._"+filter.Protocol+"."+whole.Service, z.TTL, aliases)
		records = append(records, services...)
	}
	return records
}
