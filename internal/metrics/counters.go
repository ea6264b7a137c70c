package metrics

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Shards is the number of cells that a hot metric is spread over, so that cores seldom fight for a cache line.
const Shards = 8

// Counter is a counter that many cores can raise at once.
type Counter struct {
	cells [Shards]struct {
		count atomic.Uint64
		_     [56]byte
	}
}

// Inc adds one.
func (c *Counter) Inc() { c.cells[0].count.Add(1) }

// Add adds n, in the cell of the given shard.
func (c *Counter) Add(shard uint, n uint64) { c.cells[shard%Shards].count.Add(n) }

// Value is the count so far.
func (c *Counter) Value() (total uint64) {
	for i := range c.cells {
		total += c.cells[i].count.Load()
	}
	return total
}

// Counters is a family of Counters, told apart by the values of their labels.
type Counters struct {
	desc   *prometheus.Desc
	labels int

	mu      sync.RWMutex
	members map[string]*Counter // By label values, each followed by separator.
}

const separator = "\xff" // Never part of UTF-8.

func newCounters(name, help string, labels []string) *Counters {
	return &Counters{desc: prometheus.NewDesc(name, help, labels, nil), labels: len(labels), members: map[string]*Counter{}}
}

// With returns the Counter for the given label values, which is exported from then on.
func (f *Counters) With(values ...string) *Counter {
	key := make([]byte, 0, 128)
	for _, value := range values {
		key = append(append(key, strings.ToValidUTF8(value, "?")...), separator...)
	}
	f.mu.RLock()
	counter := f.members[string(key)]
	f.mu.RUnlock()
	if counter != nil {
		return counter
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members[string(key)] == nil {
		f.members[string(key)] = new(Counter)
	}
	return f.members[string(key)]
}

// Describe implements prometheus.Collector.
func (f *Counters) Describe(descs chan<- *prometheus.Desc) { descs <- f.desc }

// Collect implements prometheus.Collector.
func (f *Counters) Collect(samples chan<- prometheus.Metric) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for key, counter := range f.members {
		values := strings.Split(key, separator)[:f.labels]
		samples <- prometheus.MustNewConstMetric(f.desc, prometheus.CounterValue, float64(counter.Value()), values...)
	}
}
