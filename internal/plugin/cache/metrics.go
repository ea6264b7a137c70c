package cache

import (
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
)

var shelfNames = [...]string{"success", "denial"}

// meters finds a cache's metrics for each site, whose server and view are among the labels.
type meters struct {
	registry *metrics.Registry
	zones    string
	bySite   sync.Map
}

type meter struct {
	miss                           tally
	prefetches, drops, servedStale *metrics.Counter
	shelves                        [len(shelfNames)]struct {
		hit, missThenHit tally
		evictions        *metrics.Counter
		entries          prometheus.Gauge
	}
}

// tally counts a request and its outcome, which for a replay may differ from the first time.
type tally struct{ requests, first, replayed *metrics.Counter }

func (t *tally) Observe(e *pipeline.Exchange) {
	if t.requests.Add(e.Shard, e.Times); e.Replayed {
		t.replayed.Add(e.Shard, e.Times)
	} else {
		t.first.Add(e.Shard, e.Times)
	}
}

func (*tally) CountsOnly() {}

func (ms *meters) init(registry *metrics.Registry, zones dnsname.Zones) {
	ms.registry, ms.zones = registry, strings.Join(zones, ",")
}

func (ms *meters) at(site *pipeline.Site) *meter {
	m, ok := ms.bySite.Load(site)
	if !ok {
		m, _ = ms.bySite.LoadOrStore(site, ms.newMeter(site))
	}
	return m.(*meter)
}

func (ms *meters) newMeter(site *pipeline.Site) *meter {
	counter := func(name, help string) *metrics.Counter {
		return ms.registry.Counters(name, help, "server", "zones", "view").With(site.Server, ms.zones, site.View)
	}
	requests := counter("coredns_cache_requests_total", "Queries that reached the cache.")
	misses := counter("coredns_cache_misses_total", "Queries that the cache had no answer for.")
	m := &meter{
		miss:        tally{requests, misses, misses},
		prefetches:  counter("coredns_cache_prefetch_total", "Entries asked for again in the background."),
		drops:       counter("coredns_cache_drops_total", "Answers that were not kept because they could not be packed."),
		servedStale: counter("coredns_cache_served_stale_total", "Queries answered from an expired entry."),
	}
	for i, shelf := range shelfNames {
		labels, values := []string{"server", "type", "zones", "view"}, []string{site.Server, shelf, ms.zones, site.View}
		hits := ms.registry.Counters("coredns_cache_hits_total", "Queries answered from the cache.", labels...).With(values...)
		s := &m.shelves[i]
		s.hit, s.missThenHit = tally{requests, hits, hits}, tally{requests, misses, hits}
		s.evictions = ms.registry.Counters("coredns_cache_evictions_total", "Entries dropped for lack of room.", labels...).With(values...)
		s.entries = ms.registry.Gauges("coredns_cache_entries", "Entries in the cache.", labels...).WithLabelValues(values...)
		s.entries.Set(0) // The cache before a reload may have left its count.
	}
	return m
}

func (m *meter) countEntries(s *shelf) {
	entries, _ := s.entries.Size()
	m.shelves[s.index].entries.Set(float64(entries))
}
