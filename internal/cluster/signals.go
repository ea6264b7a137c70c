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
