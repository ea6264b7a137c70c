package cluster

import (
	"bytes"
	"iter"
	"net/netip"
	"slices"
	"time"
)

// HasNamespace reports whether a namespace exists and matches the Scope.
func (s *Store) HasNamespace(d Dependent, name string) bool {
	d.DependOn(s.signals.ofName(namespaceTopic, Key(name)))
	return s.find(Namespaces, Key(name)) != nil
}

// Service returns one of the Services or ServiceImports.
func (s *Store) Service(d Dependent, kind Kind, key Key) (Service, bool) {
	d.DependOn(s.signals.ofName(serviceTopic, key))
	e := s.find(kind, key)
	return serviceIn(recordOf(e)), e != nil
}

func (s *Store) find(kind Kind, key Key) *entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.entries[kind][key]
}

// Slices returns the slices of one of the Services or ServiceImports.
func (s *Store) Slices(d Dependent, kind Kind, key Key) Slices {
	d.DependOn(s.signals.ofName(endpointsTopic, key))
	s.mu.RLock()
	defer s.mu.RUnlock()
	return Slices{s.slicesOf[kind][key]}
}

// HasEndpoints reports whether Slices would return any, without depending on which.
func (s *Store) HasEndpoints(d Dependent, kind Kind, key Key) bool {
	d.DependOn(s.signals.ofName(occupancyTopic, key))
	return len(s.Slices(Untracked{}, kind, key).entries) > 0
}

// AllServices ranges over the Services or ServiceImports in order. It may wait for a writer, so it is not for queries.
func (s *Store) AllServices(kind Kind) iter.Seq[Service] {
	return func(yield func(Service) bool) {
		s.writing.Lock()
		all := s.collect(kind)
		s.writing.Unlock()
		slices.SortFunc(all, compareKeys)
		for _, e := range all {
			if !yield(serviceIn(e.record)) {
				return
			}
		}
	}
}

// Side is one of the two sets of addresses that lead to Services.
type Side uint8

// The sides.
const (
	// Inside is cluster IPs and endpoints.
	Inside Side = iota
	// Outside is external IPs and load balancers.
	Outside
)

// ServicesAt returns the Services that have an address themselves, in order.
func (s *Store) ServicesAt(d Dependent, side Side, address netip.Addr) (keys []Key) {
	for _, e := range s.owners(d, s.servicesBy(side), address) {
		keys = append(keys, e.key())
	}
	return keys
}

// SlicesAt returns the slices of Services in which an address is ready.
func (s *Store) SlicesAt(d Dependent, address netip.Addr) Slices {
	return Slices{s.owners(d, &s.endpointIPs, address)}
}

func (s *Store) servicesBy(side Side) *addressIndex {
	if side == Outside {
		return &s.externalIPs
	}
	return &s.clusterIPs
}

func (s *Store) owners(d Dependent, index *addressIndex, address netip.Addr) (owners []*entry) {
	d.DependOn(s.signals.ofAddress(ownerTopic, address))
	s.mu.RLock()
	index.at(address, func(e *entry) bool {
		owners = append(owners, e)
		return true
	})
	s.mu.RUnlock()
	slices.SortFunc(owners, compareKeys)
	return slices.Compact(owners)
}

// NamespacesWithin returns the namespace behind each address in a network, for at most limit addresses.
func (s *Store) NamespacesWithin(d Dependent, side Side, network netip.Prefix, limit int) (names []string) {
	d.DependOn(&s.signals.anyOwner)
	note := func(e *entry) bool {
		if len(names) < limit {
			names = append(names, e.key().Namespace())
		}
		return len(names) < limit
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.servicesBy(side).within(network, note); side == Inside {
		s.endpointIPs.within(network, note)
	}
	return names
}

// PodAt returns the Pod at an address, in the given namespace unless that is "". Of several, such as Pods on a node's
// network, it returns the first by name among those that are not terminating. It allocates nothing.
func (s *Store) PodAt(d Dependent, address netip.Addr, namespace string) (best Pod, found bool) {
	d.DependOn(s.signals.ofAddress(podTopic, address))
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.podIPs.at(address, func(e *entry) bool {
		switch pod := podIn(e.record); {
		case namespace != "" && pod.Namespace() != namespace:
		case !found, best.Terminating && !pod.Terminating, best.Terminating == pod.Terminating && pod.Key < best.Key:
			best, found = pod, true
		}
		return true
	})
	return best, found
}

// Serial returns the serial number for an SOA record: the second after the last change, or the present one until that
// has come, in which case it is not settled. So it never runs ahead of the clock, and yet rises after every change.
func (s *Store) Serial(d Dependent) (serial uint32, settled bool) {
	d.DependOn(&s.signals.anything)
	after, now := s.changedAt.Load()+1, time.Now().Unix()
	return uint32(min(after, now)), after <= now
}

// AllAddresses ranges over the addresses on a side in order. Like AllServices, it is not for queries.
func (s *Store) AllAddresses(side Side) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		s.writing.Lock()
		all := s.servicesBy(side).appendAll(nil)
		if side == Inside {
			all = s.endpointIPs.appendAll(all)
		}
		s.writing.Unlock()
		slices.SortFunc(all, func(a, b [16]byte) int { return bytes.Compare(a[:], b[:]) })
		for _, address := range slices.Compact(all) {
			if !yield(netip.AddrFrom16(address).Unmap()) {
				return
			}
		}
	}
}
