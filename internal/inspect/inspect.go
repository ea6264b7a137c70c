// Package inspect is how keeldns explain and keeldns top look into a running server: the messages, the endpoint that
// the server has on loopback, and a client for it.
package inspect

import (
	"context"
	"net/netip"
	"time"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/traffic"
)

// The endpoint's usual ports. They differ because a server and a node agent may share a host's network.
const (
	ServerPort = 19153
	AgentPort  = 19253
)

// PortFlag is the server's flag for another port.
const PortFlag = "inspect.port"

// FrameEvery is how often a watcher gets a traffic.Frame.
const FrameEvery = time.Second

const (
	aboutPath   = "/v1/about"
	explainPath = "/v1/explain"
	trafficPath = "/v1/traffic"
	// rowsParameter bounds the Rows of each frame.
	rowsParameter = "rows"
)

// Explainer answers Questions.
type Explainer interface {
	About(ctx context.Context) (About, error)
	Explain(ctx context.Context, q Question) (Way, error)
}

// Subject is the server that an Endpoint looks into.
type Subject interface {
	Explainer
	// Record tells r of the server's replies until ctx ends. One runs at a time.
	Record(ctx context.Context, r *traffic.Recorder)
	Upstreams() []plugin.Upstream
}

// About describes a server.
type About struct {
	// Process tells when two pods on one host's network lead to the same endpoint.
	Process string `json:"process"`
	Version string `json:"version"`
	// ClusterDomain is empty without a kubernetes directive.
	ClusterDomain string `json:"clusterDomain,omitempty"`
	// HostSearch is the search path in its resolv.conf, which is what the kubelet appends to a pod's.
	HostSearch []string `json:"hostSearch,omitempty"`
	// Addresses are those of its network namespace, from which its own queries come.
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// Question is a query to explain.
type Question struct {
	Packet    []byte             `json:"packet"`
	From      netip.AddrPort     `json:"from"`
	Transport pipeline.Transport `json:"transport"`
	// To and Port choose among the server's addresses. By default it is port 53 if that is served, and else the first.
	To   netip.Addr `json:"to,omitzero"`
	Port uint16     `json:"port,omitempty"`
	// NoUpstream stops the query where it would leave the server.
	NoUpstream bool `json:"noUpstream,omitempty"`
}

// Way is what became of a Question. Most of it is a pipeline.Trace.
type Way struct {
	// Reply is empty if the query is dropped, and means nothing if it is Unasked.
	Reply []byte `json:"reply"`
	// Unasked says that the reply depends on an upstream, which the Question did not allow.
	Unasked  bool             `json:"unasked,omitempty"`
	Steps    []pipeline.Step  `json:"steps"`
	Hints    []string         `json:"hints,omitempty"`
	Cause    string           `json:"cause,omitempty"`
	Onward   pipeline.Onward  `json:"onward,omitzero"`
	Forecast replies.Forecast `json:"forecast"`
}
