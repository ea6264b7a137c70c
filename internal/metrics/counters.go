package metrics

import (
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

// Counters is a family of Counters.
type Counters = Family[Counter]

func (c *Counter) sample(desc *prometheus.Desc, labels []string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(c.Value()), labels...)
}
