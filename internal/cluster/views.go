package cluster

import (
	"iter"
	"net/netip"
	"strings"
)

// The types here are views of records. They never change, and stay valid whatever happens to the Store.

// Key names an object in a namespace as DNS does: "web.shop".
type Key string

// Name is the object's name.
func (k Key) Name() string { return string(k[:max(0, strings.LastIndexByte(string(k), '.'))]) }

// Namespace is the object's namespace.
func (k Key) Namespace() string { return string(k[strings.LastIndexByte(string(k), '.')+1:]) }

// Service is a Service or a ServiceImport.
type Service struct {
	Key
	Type         ServiceType
	ExternalName string
	ClusterIPs   Hosts
	Ports        Ports
	External     Hosts
}

// Hosts returns the Service's own addresses on a side.
func (s Service) Hosts(side Side) Hosts {
	if side == Outside {
		return s.External
	}
	return s.ClusterIPs
}

func serviceIn(f fields) Service {
	return Service{Key(f.next()), ServiceType(f.number()), f.next(), Hosts(f.next()), Ports(f.next()), Hosts(f.next())}
}

// Slice is an EndpointSlice with at least one ready endpoint.
type Slice struct {
	Key Key
	// Service and Import are what the slice belongs to. One of them may be empty.
	Service, Import Key
	// Cluster is where an imported slice came from.
	Cluster   string
	Ports     Ports
	Endpoints Endpoints
}

func sliceIn(f fields) Slice {
	return Slice{Key(f.next()), Key(f.next()), Key(f.next()), f.next(), Ports(f.next()), Endpoints(f.next())}
}

// Slices are the slices of one Service, in order of their names.
type Slices struct{ entries []*entry }

// All ranges over the slices.
func (s Slices) All() iter.Seq[Slice] {
	return func(yield func(Slice) bool) {
		for _, e := range s.entries {
			if !yield(sliceIn(e.record)) {
				return
			}
		}
	}
}

// Pod is a Pod with an address.
type Pod struct {
	Key
	Terminating bool
	Addresses   Hosts
	labels      fields
}

func podIn(f fields) Pod {
	return Pod{Key(f.next()), f.number() != 0, Hosts(f.next()), fields(f.next())}
}

// Label returns the value of a label.
func (p Pod) Label(key string) (value string, ok bool) {
	for f := p.labels; f != ""; {
		if found, value := f.next(), f.next(); found == key {
			return value, true
		}
	}
	return "", false
}

// Hosts is a list of hosts.
type Hosts string

// All ranges over the hosts.
func (h Hosts) All() iter.Seq[Host] {
	return func(yield func(Host) bool) {
		for f := fields(h); f != "" && yield(f.host()); {
		}
	}
}

// Ports is a list of ports, with names and protocols in lower case.
type Ports string

// All ranges over the ports.
func (p Ports) All() iter.Seq[Port] {
	return func(yield func(Port) bool) {
		for f := fields(p); f != "" && yield(Port{f.next(), f.next(), f.number()}); {
		}
	}
}

// Endpoints is a list of endpoints, with names and zones in lower case.
type Endpoints string

// All ranges over the endpoints.
func (e Endpoints) All() iter.Seq[Endpoint] {
	return func(yield func(Endpoint) bool) {
		for f := fields(e); f != "" && yield(f.endpoint()); {
		}
	}
}

// EndpointName is a DNS label, made ready for looking up endpoints.
type EndpointName struct {
	label   string
	address netip.Addr // Valid if label is how that address is spelled.
}

// NewEndpointName prepares a label.
func NewEndpointName(label string) EndpointName {
	var spelled [48]byte
	if address, ok := ParseDashed(label); ok && string(AppendDashed(spelled[:0], address)) == label {
		return EndpointName{label, address}
	}
	return EndpointName{label: label}
}

// Admits reports whether the label is an endpoint's name. The empty label admits all.
func (n *EndpointName) Admits(e *Endpoint) bool {
	if n.label == "" {
		return true
	}
	if e.Hostname != "" {
		return e.Hostname == n.label
	}
	return n.address.IsValid() && e.Address == n.address
}

// Narrow leaves out most of the slices that lack the name, without decoding them. That keeps a look-up in a very
// large Service cheap.
func (n *EndpointName) Narrow(all Slices) (some Slices) {
	bytes, size := n.address.As16(), n.address.BitLen()/8
	address := string(bytes[len(bytes)-size:])
	for _, e := range all.entries {
		if record := string(e.record); size > 0 && strings.Contains(record, address) || strings.Contains(record, n.label) {
			some.entries = append(some.entries, e)
		}
	}
	return some
}
