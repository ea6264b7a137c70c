package kubernetes

import (
	"iter"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// Zone implements plugin.ZoneSource.
func (s *stage) Zone(q *pipeline.Query) (*dns.SOA, iter.Seq[dns.RR], error) {
	z := s.byApex[q.Name]
	if z == nil {
		return nil, nil, nil
	}
	return z.Transfer(q, func() []dns.RR { return slices.Concat(z.nameServers(q)) }, z.contents)
}

func (z *zone) contents(yield func(dns.RR) bool) {
	if z.reverse {
		z.Pointers(cluster.Inside, z.primarySuffix)(yield)
		return
	}
	for service := range z.Services(z.kind) {
		for _, rr := range z.recordsOf(service) {
			if !yield(rr) {
				return
			}
		}
	}
}

func (z *zone) recordsOf(service cluster.Service) []dns.RR {
	switch fullName := string(service.Key) + "." + z.suffix; {
	case z.hides(cluster.Untracked{}, service):
		return nil
	case service.Type == cluster.ExternalName:
		return []dns.RR{z.CNAME(fullName, service.ExternalName)}
	default:
		return z.Records(z.whole(cluster.Untracked{}, service, fullName), false)
	}
}
