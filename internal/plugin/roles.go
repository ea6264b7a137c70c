package plugin

import (
	"iter"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// The roles that a stage can play for an earlier one, which looks for them with Find.

// Readier is a stage that is of no use until something has happened, such as a first sync.
type Readier interface {
	Ready() bool
}

// ZoneSource is a stage whose zones can be transferred.
type ZoneSource interface {
	// Zone returns the SOA of the zone whose apex is q.Name, and its other records, all of them copies. The records
	// are read later, on another goroutine and without q. A nil SOA means that the zone is not this stage's, and an
	// error that it is but cannot be given now.
	Zone(q *pipeline.Query) (soa *dns.SOA, records iter.Seq[dns.RR], err error)
}

// SearchPathSource is a stage that knows its clients' search paths.
type SearchPathSource interface {
	// SearchPath returns the domains, in canonical form, that the client of q tries in turn, or nil. It records in
	// q.Reuse for which clients that holds.
	SearchPath(q *pipeline.Query) []string
}

// Forwarder is a stage that asks other servers.
type Forwarder interface {
	// Tap has tap called, on the query's time, for each reply or failure from an upstream. Call it while building.
	Tap(tap func(q *pipeline.Query, e *UpstreamExchange))
}

// UpstreamHolder is a stage that has upstreams.
type UpstreamHolder interface {
	Upstreams() []Upstream
}

// Upstream is a server that a stage asks.
type Upstream struct {
	Address netip.AddrPort
	// Trouble says why it is not asked at present, if so.
	Trouble string
}

// ClusterSource is a stage that serves a cluster's names.
type ClusterSource interface {
	// ClusterDomain is in canonical form.
	ClusterDomain() string
}

// LoopFinder is a stage whose upstreams might lead back to it.
type LoopFinder interface {
	// FindLoops starts to test them, with names under one of the zones.
	FindLoops(zones dnsname.Zones)
}

// UpstreamExchange is a query to an upstream and what came of it. It is valid only during the call.
type UpstreamExchange struct {
	Local, Remote netip.AddrPort
	Transport     pipeline.Transport
	Query, Reply  []byte // Reply is empty if there was none.
	Took          time.Duration
}
