// Package traffic sums up who asks a server for what, in fixed memory and for a fixed cost a second.
package traffic

import (
	"net/netip"
	"time"
)

// Tier is the part of a server that gives a reply.
type Tier string

// The tiers, from the fastest.
const (
	Kernel     Tier = "kernel"
	ReplyTable Tier = "table"
	Pipeline   Tier = "pipeline"
)

// Dropped is the Rcode of a query that got no reply.
const Dropped = "DROPPED"

// Frame is the traffic of a stretch of time.
type Frame struct {
	Lasted    time.Duration `json:"lasted"`
	Rows      []Row         `json:"rows"`
	Upstreams []Upstream    `json:"upstreams"`
}

// Row is one kind of query. The sum of Count over any set of Rows, such as one client's, is an unbiased estimate.
type Row struct {
	Client netip.Addr `json:"client"`
	// Stream says that it came over TCP or TLS.
	Stream bool   `json:"stream,omitempty"`
	Name   string `json:"name"`
	Type   uint16 `json:"type"`
	Rcode  string `json:"rcode"`
	Tier   Tier   `json:"tier"`
	Count  uint64 `json:"count"`
}

// Upstream is how the queries fared whose last try went to one server.
type Upstream struct {
	Address netip.AddrPort `json:"address"`
	Count   uint64         `json:"count"`
	OverUDP uint64         `json:"overUDP"`
	Failed  uint64         `json:"failed"`
	// Took is the sum over those that did not fail.
	Took time.Duration `json:"took"`
	// Trouble says why the server is not asked at present, if so.
	Trouble string `json:"trouble,omitempty"`
}
