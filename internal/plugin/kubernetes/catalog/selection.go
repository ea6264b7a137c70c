package catalog

import (
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// Selection is the part of a Service that a name stands for: some of its own hosts, or some of its endpoints.
type Selection struct {
	// Service is the Service's full name.
	Service string
	Hosts   cluster.Hosts
	Ports   cluster.Ports
	Slices  cluster.Slices
	// Imported puts the source cluster into the names of endpoints.
	Imported bool

	filter   Filter
	endpoint cluster.EndpointName
}

// Where returns the part of a whole Service that passes a Filter.
func (s Selection) Where(filter Filter) Selection {
	if s.filter = filter; filter.Endpoint != "" {
		s.endpoint = cluster.NewEndpointName(filter.Endpoint)
		s.Slices = s.endpoint.Narrow(s.Slices)
	}
	return s
}

// Filter narrows a Selection. What is empty lets everything through.
type Filter struct {
	Port, Protocol string
	// Endpoint is a label. For an imported Service it goes with Cluster, even an empty one.
	Endpoint, Cluster string
	// Zone is a topology zone.
	Zone string
}

// PortFilter reads the two labels in front of a Service's name. Their underscores are optional.
func PortFilter(port, protocol string) Filter {
	return Filter{Port: strings.TrimPrefix(port, "_"), Protocol: strings.TrimPrefix(protocol, "_")}
}

func (f *Filter) admits(port cluster.Port) bool {
	return (f.Port == "" || f.Port == port.Name) && (f.Protocol == "" || f.Protocol == port.Protocol)
}

// countPorts counts a list without ports as one that stands for all.
func (f *Filter) countPorts(ports cluster.Ports) (count int) {
	if f.Port == "" && f.Protocol == "" && ports == "" {
		return 1
	}
	for port := range ports.All() {
		if f.admits(port) {
			count++
		}
	}
	return count
}

// Target is a host that was selected.
type Target struct {
	cluster.Endpoint
	// Ports are all of the host's, of which Selected pass the Filter.
	Ports    cluster.Ports
	Selected int

	parent     string
	isEndpoint bool
}

// Name is where the Target's address can be looked up.
func (t *Target) Name() string {
	switch {
	case t.Alias != "":
		return dns.Fqdn(t.Alias)
	case t.isEndpoint:
		return EndpointName(t.Endpoint, t.parent)
	}
	return t.parent
}

// Targets ranges over the hosts.
func (s *Selection) Targets(yield func(Target) bool) {
	if selected := s.filter.countPorts(s.Ports); selected > 0 {
		for host := range s.Hosts.All() {
			if !yield(Target{cluster.Endpoint{Host: host}, s.Ports, selected, s.Service, false}) {
				return
			}
		}
	}
	for slice := range s.Slices.All() {
		if s.Imported && s.filter.Endpoint != "" && slice.Cluster != s.filter.Cluster {
			continue
		}
		t := Target{Ports: slice.Ports, Selected: s.filter.countPorts(slice.Ports), parent: s.Service, isEndpoint: true}
		if t.Selected == 0 {
			continue
		}
		if s.Imported && slice.Cluster != "" {
			t.parent = slice.Cluster + "." + s.Service
		}
		for t.Endpoint = range slice.Endpoints.All() {
			if s.endpoint.Admits(&t.Endpoint) && (s.filter.Zone == "" || s.filter.Zone == t.Zone) && !yield(t) {
				return
			}
		}
	}
}

// Empty reports whether there is no Target.
func (s *Selection) Empty() bool {
	for range s.Targets {
		return false
	}
	return true
}

// HasNamesBelow reports whether the label that was taken for an endpoint is instead the parent of other names: a
// protocol such as _tcp, or a source cluster. Call it on the whole Service.
func (s *Selection) HasNamesBelow(label string) bool {
	protocol, underscored := strings.CutPrefix(label, "_")
	hasNamedPort := func(ports cluster.Ports) bool {
		for port := range ports.All() {
			if underscored && port.Protocol == protocol && port.Name != "" {
				return true
			}
		}
		return false
	}
	for slice := range s.Slices.All() {
		if s.Imported && slice.Cluster == label || s.Hosts == "" && hasNamedPort(slice.Ports) {
			return true
		}
	}
	return s.Hosts != "" && hasNamedPort(s.Ports)
}

// Alias returns the first Target's alias, provided that no Target is an address: a name cannot be both.
func (s *Selection) Alias() (alias string) {
	for t := range s.Targets {
		if t.Alias == "" {
			return ""
		}
		if alias == "" {
			alias = t.Alias
		}
	}
	return alias
}

// Addresses returns the records of a type. Any but A and AAAA has none.
func (s *Selection) Addresses(name string, qtype uint16, ttl uint32) []dns.RR {
	if qtype != dns.TypeA && qtype != dns.TypeAAAA {
		return nil
	}
	addresses := make([]netip.Addr, 0, 16)
	for t := range s.Targets {
		if t.Address.IsValid() && pipeline.AddressType(t.Address) == qtype {
			addresses = append(addresses, t.Address)
		}
	}
	records, seen := make([]dns.RR, 0, len(addresses)), make(map[[16]byte]bool, len(addresses))
	for _, address := range addresses {
		if key := address.As16(); !seen[key] {
			seen[key], records = true, append(records, pipeline.AddressRecord(name, ttl, address))
		}
	}
	return records
}

// Services returns SRV records, and the addresses of their targets. Aliases says whether those count as targets.
func (s *Selection) Services(name string, ttl uint32, aliases bool) (records, addresses []dns.RR) {
	type fact struct {
		target  string
		address netip.Addr
		port    uint16
	}
	targets, shares := 0, 0
	for t := range s.Targets {
		if aliases || t.Alias == "" {
			targets, shares = targets+1, shares+t.Selected
		}
	}
	records, addresses = make([]dns.RR, 0, shares), make([]dns.RR, 0, targets)
	seen := make(map[fact]struct{}, targets+shares)
	fresh := func(f fact) bool {
		before := len(seen)
		seen[f] = struct{}{}
		return len(seen) > before
	}
	for t := range s.Targets {
		if !aliases && t.Alias != "" {
			continue
		}
		target, reachable := t.Name(), false
		for port := range t.Ports.All() {
			if port.Number == 0 || !s.filter.admits(port) {
				continue
			}
			if reachable = true; fresh(fact{target: target, port: port.Number}) {
				records = append(records, SRV(name, ttl, Weight(shares), port.Number, target))
			}
		}
		if reachable && t.Address.IsValid() && fresh(fact{target: target, address: t.Address}) {
			addresses = append(addresses, pipeline.AddressRecord(target, ttl, t.Address))
		}
	}
	return records, addresses
}

// Weight is that of each SRV record, where so many pairs of an address and a port share the load.
func Weight(shares int) uint16 { return uint16(max(1, 100/max(1, shares))) }

// SRV returns a record of priority zero.
func SRV(name string, ttl uint32, weight, port uint16, target string) dns.RR {
	return &dns.SRV{Hdr: pipeline.Header(name, dns.TypeSRV, ttl), Weight: weight, Port: port, Target: target}
}

// Selected answers with a Selection that is not Empty.
func (z *Zone) Selected(q *pipeline.Query, s *Selection) *pipeline.Answer {
	if q.Type == dns.TypeSRV {
		records, addresses := s.Services(q.Name, z.TTL, false)
		a := z.Answer(q, records...)
		a.Extra = addresses
		return a
	}
	if alias := s.Alias(); alias != "" {
		return z.Alias(q, alias, nil)
	}
	return z.Answer(q, s.Addresses(q.Name, q.Type, z.TTL)...)
}
