package metrics

import (
	"math"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

const maxBuckets = 22

// Distribution is a histogram that many cores can add to at once, at the cost of two atomic additions.
type Distribution struct {
	cells [Shards]struct {
		sum    atomic.Uint64
		counts [maxBuckets + 1]atomic.Uint64 // The one after the last bound takes the rest.
	}
	bounds  []uint64
	buckets []float64
	perUnit float64
}

// Distributions is a family of Distributions.
type Distributions = Family[Distribution]

func newDistribution(buckets []float64, perUnit float64) *Distribution {
	d := &Distribution{buckets: buckets, perUnit: perUnit}
	for _, bucket := range buckets {
		d.bounds = append(d.bounds, uint64(math.Round(bucket*perUnit)))
	}
	return d
}

// Observe adds a value so many times, in the cell of the given shard.
func (d *Distribution) Observe(shard uint, value, times uint64) {
	bucket := 0
	for bucket < len(d.bounds) && value > d.bounds[bucket] {
		bucket++
	}
	cell := &d.cells[shard%Shards]
	cell.counts[bucket].Add(times)
	cell.sum.Add(value * times)
}

func (d *Distribution) sample(desc *prometheus.Desc, labels []string) prometheus.Metric {
	var (
		count      uint64
		sum        float64
		cumulative = make(map[float64]uint64, len(d.buckets))
	)
	for bucket := range len(d.buckets) + 1 {
		for i := range d.cells {
			count += d.cells[i].counts[bucket].Load()
		}
		if bucket < len(d.buckets) {
			cumulative[d.buckets[bucket]] = count
		}
	}
	for i := range d.cells {
		sum += float64(d.cells[i].sum.Load()) / d.perUnit
	}
	return prometheus.MustNewConstHistogram(desc, count, sum, cumulative, labels...)
}
