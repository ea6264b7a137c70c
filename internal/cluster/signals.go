package cluster

import (
	"hash/maphash"
	"net/netip"

	"github.com/keeldns/keeldns/internal/change"
)

// Dependent is told, before each read, what will signal a change to its result. *pipeline.Reuse is one.
type Dependent interface {
	DependOn(signal *change.Signal)
}

// Untracked is the Dependent for a read whose result is not kept.
type Untracked struct{}

// DependOn does nothing.
func (Untracked) DependOn(*change.Signal) {}

// topic is an aspect of a name or an address that changes by itself.
type topic uint8

const (
	namespaceTopic topic = iota
	serviceTopic         // The Service or ServiceImport itself.
	endpointsTopic       // Anything in its slices.
	occupancyTopic       // Whether it has any ready endpoint.
	ownerTopic           // The Services and endpoints at an address.
	podTopic             // The Pods at an address.
	topics
)

// stripes is so large that in a cluster of 10,000 Services a change ends the replies of about one other.
const stripes = 8192

// signals has a Signal for everything, present or not, by sharing a fixed number among all by hash.
type signals struct {
	seed    maphash.Seed
	striped [topics][stripes]change.Signal
	// anyOwner fires with every ownerTopic, and anything with every change to a zone.
	anyOwner, anything change.Signal
	state              change.Signal
}

func (s *signals) ofName(t topic, key Key) *change.Signal {
	return &s.striped[t][maphash.String(s.seed, string(key))%stripes]
}

func (s *signals) ofAddress(t topic, address netip.Addr) *change.Signal {
	return &s.striped[t][maphash.Comparable(s.seed, address.As16())%stripes]
}

// signal fires what a change means for the object's own name and for its addresses.
func (s *Store) signal(kind Kind, old, fresh *entry) {
	for _, e := range [...]*entry{old, fresh} {
		switch {
		case e == nil:
		case kind == Namespaces:
			s.signals.ofName(namespaceTopic, e.key()).Fire()
		case kind == Services, kind == ServiceImports:
			s.signals.ofName(serviceTopic, e.key()).Fire()
			s.index(kind, e, func(_ *addressIndex, address netip.Addr, _ *entry) { s.signalOwner(address) })
		case kind == Pods:
			s.index(kind, e, func(_ *addressIndex, address netip.Addr, _ *entry) { s.signals.ofAddress(podTopic, address).Fire() })
		}
	}
	if kind == EndpointSlices {
		s.signalEndpoints(sliceIn(recordOf(old)), sliceIn(recordOf(fresh)))
	}
}

// signalEndpoints spares the addresses that two versions of a slice have in common.
func (s *Store) signalEndpoints(before, after Slice) {
	old, fresh := fields(before.Endpoints), fields(after.Endpoints)
	for old != "" || fresh != "" {
		switch gone, come := old.endpoint(), fresh.endpoint(); {
		case before.Service != after.Service:
			s.signalOwner(gone.Address)
			s.signalOwner(come.Address)
		case gone != come:
			s.diff[gone]--
			s.diff[come]++
		}
	}
	for endpoint, balance := range s.diff {
		if balance != 0 {
			s.signalOwner(endpoint.Address)
		}
	}
	clear(s.diff)
}

func (s *Store) signalOwner(address netip.Addr) {
	if address.IsValid() {
		s.signals.ofAddress(ownerTopic, address).Fire()
		s.signals.anyOwner.Fire()
	}
}
