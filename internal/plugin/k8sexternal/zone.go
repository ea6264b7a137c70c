package k8sexternal

import (
	"iter"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

type stage struct {
	zones  dnsname.Zones
	byApex map[string]*zone
	next   pipeline.Handler
}

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	if apex := s.zones.Match(q.Name); apex != "" {
		return s.byApex[apex].serve(q)
	}
	return s.next.Serve(q)
}

// Zone implements plugin.ZoneSource.
func (s *stage) Zone(q *pipeline.Query) (*dns.SOA, iter.Seq[dns.RR], error) {
	z := s.byApex[q.Name]
	if z == nil {
		return nil, nil, nil
	}
	return z.Transfer(q, func() []dns.RR { return append([]dns.RR{z.NS(z.Server)}, z.serverAddresses(q, dns.TypeANY)...) }, z.contents)
}

type zone struct {
	catalog.Zone
	// own is the subdomain of the zone's name server, and primary the zone that PTR records point into.
	own, primary string
	headless     bool
}

func (z *zone) serve(q *pipeline.Query) *pipeline.Answer {
	if declined := z.Decline(q); declined != nil {
		return declined
	}
	if q.Name == z.Apex || dnsname.Under(q.Name, z.own) {
		return z.serveOwn(q)
	}
	if network, ok := dnsname.ParseReverse(q.Name); ok {
		return z.Reverse(q, network, cluster.Outside, z.primary)
	}
	relative, ok := z.Relative(q.Name)
	if !ok || strings.Count(relative, ".") > 3 {
		return z.Missing(q)
	}
	labels := strings.Split(relative, ".")
	likelyOutside := z.Fallthrough.Contain(q.Name) && (len(labels) == 1 || z.Apex == ".")
	switch {
	case likelyOutside && !z.Known(q.Reuse), !z.Await(q):
		return z.Unknown(q)
	case !z.Shows(q.Reuse, labels[len(labels)-1]):
		if q.Traced() {
			z.ExplainAbsent(q.Trace(), cluster.Services, cluster.Key(strings.Join(labels[max(0, len(labels)-2):], ".")))
		}
		return z.Missing(q)
	case len(labels) == 1:
		return z.Answer(q)
	}
	return z.serveService(q, labels[:len(labels)-2], cluster.Key(strings.Join(labels[len(labels)-2:], ".")))
}

func (z *zone) serveOwn(q *pipeline.Query) *pipeline.Answer {
	wantsServers := q.Name == z.Apex && q.Type == dns.TypeNS
	wantsAddress := q.Name == z.Server && (q.Type == dns.TypeA || q.Type == dns.TypeAAAA)
	switch {
	case (wantsServers || wantsAddress) && !z.Await(q):
		return z.Unknown(q)
	case wantsServers:
		a := z.Answer(q, z.NS(z.Server))
		a.Extra = z.serverAddresses(q, dns.TypeANY)
		return a
	case wantsAddress:
		return z.Answer(q, z.serverAddresses(q, q.Type)...)
	case q.Name == z.Apex && q.Type == dns.TypeSOA:
		return z.Answer(q, z.SOA(q))
	case dnsname.Under(z.Server, q.Name):
		return z.Answer(q)
	}
	return z.Deny(q, dns.RcodeNameError)
}

func (z *zone) serverAddresses(q *pipeline.Query, qtype uint16) []dns.RR {
	return catalog.Addresses(z.NameServers(q.Reuse, cluster.Outside, z.headless), z.Server, qtype, z.TTL)
}

// serveService answers for a Service's name with the given labels in front.
func (z *zone) serveService(q *pipeline.Query, front []string, key cluster.Key) *pipeline.Answer {
	service, ok := z.Service(q.Reuse, cluster.Services, key)
	if ok && q.Traced() {
		q.Trace().Notef("finds Service %s, whose external addresses are: %s", catalog.Named(key), catalog.Listed(service.External))
	}
	if !ok {
		if q.Traced() {
			z.ExplainAbsent(q.Trace(), cluster.Services, key)
		}
		return z.Missing(q)
	}
	whole := z.whole(q.Reuse, service, len(front) == 1)
	selection := whole
	if len(front) == 1 {
		selection = whole.Where(catalog.Filter{Endpoint: front[0]}) // A Service with external addresses has them under any one label.
	} else if len(front) == 2 {
		selection = whole.Where(catalog.PortFilter(front[0], front[1]))
	}
	switch empty := selection.Empty(); {
	case empty && len(front) == 1 && service.Type == cluster.Headless && whole.HasNamesBelow(front[0]):
		return z.Answer(q)
	case empty:
		return z.Missing(q)
	case q.Type != dns.TypeSRV:
		return z.Selected(q, &selection)
	}
	records, addresses := selection.Services(q.Name, z.TTL, true)
	a := z.Answer(q, records...)
	a.Extra = append(addresses, aliasAddresses(q, &selection)...)
	return a
}

// whole selects a Service's external addresses, or its endpoints where those stand in.
func (z *zone) whole(d cluster.Dependent, service cluster.Service, forEndpoint bool) catalog.Selection {
	s := catalog.Selection{Service: dnsname.Join(string(service.Key), z.Apex), Hosts: service.External, Ports: service.Ports}
	if z.headless && service.External == "" && (service.Type == cluster.Headless || forEndpoint) {
		s.Slices = z.Slices(d, cluster.Services, service.Key)
	}
	return s
}

// aliasAddresses looks up the load balancers that are known by name.
func aliasAddresses(q *pipeline.Query, selection *catalog.Selection) (records []dns.RR) {
	for host := range selection.Hosts.All() {
		if host.Alias == "" {
			continue
		}
		for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
			records = append(records, q.Lookup(dns.Fqdn(host.Alias), qtype).Answer...)
		}
	}
	return dns.Dedup(records, nil)
}

func (z *zone) contents(yield func(dns.RR) bool) {
	if dnsname.IsReverse(z.Apex) {
		z.Pointers(cluster.Outside, z.primary)(yield)
		return
	}
	for service := range z.Services(cluster.Services) {
		for _, rr := range z.Records(z.whole(cluster.Untracked{}, service, false), true) {
			if !yield(rr) {
				return
			}
		}
	}
}
