// Package metrics holds a server's metrics. They outlive reloads, so asking for a name again gives the same family.
package metrics

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// TimeBuckets are CoreDNS's bounds for durations: 0.25 ms to 8 s.
func TimeBuckets() []float64 { return prometheus.ExponentialBuckets(0.00025, 2, 16) }

// Registry is a Prometheus registry that hands out families by name.
type Registry struct {
	*prometheus.Registry

	mu       sync.Mutex
	counters map[string]*Counters
}

// NewRegistry returns an empty Registry.
func NewRegistry() *Registry {
	return &Registry{Registry: prometheus.NewRegistry(), counters: map[string]*Counters{}}
}

// Counters returns a family of counters.
func (r *Registry) Counters(name, help string, labels ...string) *Counters {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.counters[name] == nil {
		r.counters[name] = newCounters(name, help, labels)
		r.MustRegister(r.counters[name])
	}
	return r.counters[name]
}

// Gauges returns a family of gauges.
func (r *Registry) Gauges(name, help string, labels ...string) *prometheus.GaugeVec {
	return Keep(r, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
}

// Histograms returns a family of histograms.
func (r *Registry) Histograms(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return Keep(r, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels))
}

// Keep registers a collector and returns it, or returns the one that already has its names.
func Keep[C prometheus.Collector](r *Registry, collector C) C {
	err := r.Register(collector)
	if twin, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		return twin.ExistingCollector.(C)
	}
	if err != nil {
		panic(err) // Names and labels are constants of the program.
	}
	return collector
}
