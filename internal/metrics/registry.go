// Package metrics holds a server's metrics. They outlive reloads, so asking for a name again gives the same family.
package metrics

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// TimeBuckets are CoreDNS's bounds for durations: 0.25 ms to 8 s.
func TimeBuckets() []float64 { return prometheus.ExponentialBuckets(0.00025, 2, 16) }

// Registry is a Prometheus registry that hands out families by name.
type Registry struct {
	*prometheus.Registry
	// Settle, if set before the first scrape, brings counts that are kept elsewhere up to date for each.
	Settle func()
}

// NewRegistry returns an empty Registry.
func NewRegistry() *Registry { return &Registry{Registry: prometheus.NewRegistry()} }

// Counters returns a family of counters.
func (r *Registry) Counters(name, help string, labels ...string) *Counters {
	return Keep(r, newFamily(name, help, labels, func() *Counter { return new(Counter) }, (*Counter).sample))
}

// Distributions returns a family of histograms for the fast path. Its values are whole numbers, perUnit of which make
// one unit of the buckets.
func (r *Registry) Distributions(name, help string, buckets []float64, perUnit float64, labels ...string) *Distributions {
	return Keep(r, newFamily(name, help, labels, func() *Distribution { return newDistribution(buckets, perUnit) }, (*Distribution).sample))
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

// Replace registers a collector in the place of any that has its names.
func (r *Registry) Replace(collector prometheus.Collector) {
	r.Unregister(collector)
	r.MustRegister(collector)
}

// With returns the metrics of both registries.
func (r *Registry) With(other *Registry) prometheus.Gatherer { return prometheus.Gatherers{r, other} }

// Gather implements prometheus.Gatherer.
func (r *Registry) Gather() ([]*dto.MetricFamily, error) {
	if r.Settle != nil {
		r.Settle()
	}
	return r.Registry.Gather()
}
