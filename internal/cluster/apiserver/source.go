package apiserver

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
)

// Source keeps a Store in step with an API server. It needs the rights to list and watch, and no others.
type Source struct {
	client      *client
	store       *cluster.Store
	log         logging.Logger
	programming *prometheus.HistogramVec
	timing      timing
}

// timing holds the times that a Source gives the server.
type timing struct {
	// silence is for a watch or a page, and streamSilence for a streamed list. stream is for all of such a list.
	silence, streamSilence, stream time.Duration
	// check is for the question of which version the server is at.
	check time.Duration
	// accepted is how long a watch without events must stay open to count as working.
	accepted time.Duration
}

func usualTiming() timing {
	return timing{
		silence:       75 * time.Second, // Bookmarks come each minute, and a list gets no longer than that.
		streamSilence: 15 * time.Second, // As long as a busy server keeps a request queued.
		stream:        time.Minute,      // What a server allows for a plain list.
		// A server waits up to three seconds for its cache to catch up before it fails a request.
		check: 5 * time.Second, accepted: 5 * time.Second,
	}
}

// New checks the Config. It does not connect.
func New(config Config, store *cluster.Store, log logging.Logger, registry *metrics.Registry) (*Source, error) {
	client, err := newClient(config, registry)
	if err != nil {
		return nil, err
	}
	programming := registry.Histograms("coredns_kubernetes_dns_programming_duration_seconds",
		"Time from a change to a Pod or Service until its endpoints were served.", prometheus.ExponentialBuckets(0.001, 2, 20), "service_kind")
	return &Source{client: client, store: store, log: log, programming: programming, timing: usualTiming()}, nil
}

// Run follows the cluster, through any failure, until ctx ends.
func (s *Source) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, kind := range s.store.Scope().Kinds() {
		running.Go(func() { newFollower(s, kind).run(ctx) })
	}
	select {
	case <-s.store.Synced():
		s.log.Infof("In step with the API server at %s after %s", s.client.server.Redacted(), time.Since(s.store.Created()).Round(time.Millisecond))
	case <-ctx.Done():
	}
	running.Wait()
	s.client.transport.CloseIdleConnections()
}

// measure records how long the change behind an EndpointSlice took to get here.
func (s *Source) measure(slice *item) {
	if slice.triggered == "" {
		return
	}
	triggered, err := time.Parse(time.RFC3339Nano, slice.triggered)
	key := cluster.Key(slice.Label(cluster.ServiceLabel) + "." + slice.Namespace)
	service, found := s.store.Service(cluster.Untracked{}, cluster.Services, key)
	if err != nil || !found {
		return
	}
	kind := "cluster_ip"
	if service.Type == cluster.Headless {
		kind = "headless_with_selector"
	}
	s.programming.WithLabelValues(kind).Observe(max(0, time.Since(triggered).Seconds()))
}
