package metrics

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Family is the metrics of one name, told apart by the values of their labels.
type Family[M any] struct {
	desc   *prometheus.Desc
	labels int
	create func() *M
	sample func(*M, *prometheus.Desc, []string) prometheus.Metric

	mu      sync.RWMutex
	members map[string]*M // By label values, each followed by separator.
}

const separator = "\xff" // Never part of UTF-8.

func newFamily[M any](name, help string, labels []string, create func() *M, sample func(*M, *prometheus.Desc, []string) prometheus.Metric) *Family[M] {
	return &Family[M]{desc: prometheus.NewDesc(name, help, labels, nil), labels: len(labels), create: create, sample: sample, members: map[string]*M{}}
}

// With returns the member with the given label values, which is exported from then on.
func (f *Family[M]) With(values ...string) *M {
	key := make([]byte, 0, 128)
	for _, value := range values {
		key = append(append(key, strings.ToValidUTF8(value, "?")...), separator...)
	}
	f.mu.RLock()
	member := f.members[string(key)]
	f.mu.RUnlock()
	if member != nil {
		return member
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[string(key)] == nil {
		f.members[string(key)] = f.create()
	}
	return f.members[string(key)]
}

// Describe implements prometheus.Collector.
func (f *Family[M]) Describe(descs chan<- *prometheus.Desc) { descs <- f.desc }

// Collect implements prometheus.Collector.
func (f *Family[M]) Collect(out chan<- prometheus.Metric) {
	var samples []prometheus.Metric
	f.mu.RLock()
	for key, member := range f.members {
		samples = append(samples, f.sample(member, f.desc, strings.Split(key, separator)[:f.labels]))
	}
	f.mu.RUnlock()
	for _, sample := range samples {
		out <- sample
	}
}
