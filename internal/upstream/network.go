package upstream

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/fair"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/udp"
)

// Network is what all the Groups of a process share.
type Network struct {
	poller *udp.Poller
	gate   fair.Gate[Ask]

	rejected, allDown, merged, hedged      *metrics.Counter
	probeFailures, linksReused, linksFresh *metrics.Counters
	durations                              *prometheus.HistogramVec
	states                                 *prometheus.GaugeVec
}

// NewNetwork returns a Network on which at most so many queries wait. It must then be Run.
func NewNetwork(maxPending int, registry *metrics.Registry) (*Network, error) {
	poller, err := udp.NewPoller()
	if err != nil {
		return nil, err
	}
	n := &Network{
		poller: poller,
		rejected: registry.Counters("coredns_forward_max_concurrent_rejects_total",
			"Queries refused because too many were waiting for upstreams.").With(),
		allDown: registry.Counters("coredns_forward_healthcheck_broken_total",
			"Times that a query found every upstream down.").With(),
		merged: registry.Counters("keeldns_forward_merged_total",
			"Queries that shared the upstream query of an identical one.").With(),
		hedged: registry.Counters("keeldns_forward_hedged_total",
			"Queries sent on a second connection because the first was silent.").With(),
		probeFailures: registry.Counters("coredns_proxy_healthcheck_failures_total",
			"Health probes that got no reply.", "proxy_name", "to"),
		linksReused: registry.Counters("coredns_proxy_conn_cache_hits_total",
			"Upstream queries sent on a socket that was open already.", "proxy_name", "to", "proto"),
		linksFresh: registry.Counters("coredns_proxy_conn_cache_misses_total",
			"Upstream queries that opened a socket.", "proxy_name", "to", "proto"),
		durations: registry.Histograms("coredns_proxy_request_duration_seconds",
			"Time from an upstream query to its reply.", metrics.TimeBuckets(), "proxy_name", "to", "rcode"),
		states: registry.Gauges("keeldns_forward_upstream_unusable",
			"How many forward directives have taken an upstream out, because it is down or forms a loop.", "to", "reason"),
	}
	n.gate.Places, n.gate.Grace = maxPending, ownGrace
	return n, nil
}

// Run reads UDP replies until ctx ends.
func (n *Network) Run(ctx context.Context) { n.poller.Run(ctx) }

// Pending is the number of queries that wait for upstreams.
func (n *Network) Pending() int { return n.gate.Taken() }
