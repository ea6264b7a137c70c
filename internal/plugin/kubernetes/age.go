package kubernetes

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/metrics"
)

// ages exports the age of the oldest view in the process.
type ages struct {
	desc *prometheus.Desc

	mu     sync.Mutex
	stores map[*cluster.Store]bool
}

func trackAge(registry *metrics.Registry, store *cluster.Store) (untrack func()) {
	a := metrics.Keep(registry, &ages{
		desc:   prometheus.NewDesc("keeldns_cluster_view_age_seconds", "Time since the view of the cluster was last known to be current.", nil, nil),
		stores: map[*cluster.Store]bool{},
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stores[store] = true
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.stores, store)
	}
}

// Describe implements prometheus.Collector.
func (a *ages) Describe(descs chan<- *prometheus.Desc) { descs <- a.desc }

// Collect implements prometheus.Collector.
func (a *ages) Collect(samples chan<- prometheus.Metric) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var oldest time.Duration
	for store := range a.stores {
		oldest = max(oldest, time.Since(store.AsOf()))
	}
	if len(a.stores) > 0 {
		samples <- prometheus.MustNewConstMetric(a.desc, prometheus.GaugeValue, oldest.Seconds())
	}
}
