package server

import (
	"encoding/hex"
	"runtime"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/version"
)

// meters are the metrics of the server as a whole.
type meters struct {
	reloadsFailed       *metrics.Counter
	versions, enabled   *prometheus.GaugeVec
	onLastGood, refused prometheus.Gauge
	table               atomic.Pointer[replies.Table]
}

func newMeters(registry *metrics.Registry, output *logging.Output, budget budget.Budget) *meters {
	m := &meters{
		reloadsFailed: registry.Counters("coredns_reload_failed_total", "Reloads that failed.").With(),
		versions:      registry.Gauges("coredns_reload_version_info", "The Corefile that the last reload put in service.", "hash", "value"),
		enabled:       registry.Gauges("coredns_plugin_enabled", "The directives that see queries.", "server", "zone", "view", "name"),
		onLastGood: registry.Gauges("keeldns_corefile_fallback",
			"1 while the last good Corefile is served in the place of a broken one.").WithLabelValues(),
		refused: registry.Gauges("keeldns_corefile_refused", "1 while the Corefile on disk is one that a reload has refused.").WithLabelValues(),
	}
	registry.Gauges("coredns_build_info", "What was built.", "version", "revision", "goversion").
		WithLabelValues(version.Number, version.Revision(), runtime.Version()).Set(1)
	registry.Gauges("keeldns_memory_limit_bytes", "The cgroup's memory limit, or 0.").WithLabelValues().Set(float64(budget.Limit))
	registry.MustRegister(
		prometheus.NewCounterFunc(
			prometheus.CounterOpts{Name: "keeldns_log_lines_dropped_total", Help: "Log lines dropped because nobody read them in time."},
			func() float64 { return float64(output.Dropped()) }),
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "keeldns_reply_table_entries", Help: "Replies in the reply table."},
			func() float64 { entries, _ := m.table.Load().Size(); return float64(entries) }),
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "keeldns_reply_table_bytes", Help: "Memory that the reply table holds."},
			func() float64 { _, bytes := m.table.Load().Size(); return float64(bytes) }))
	return m
}

func (m *meters) serving(g *generation) {
	m.table.Store(g.table)
	m.enabled.Reset()
	for _, server := range g.Servers {
		for _, site := range server.Sites {
			for _, stage := range site.Stages {
				m.enabled.WithLabelValues(server.Address.String(), site.Zone, site.Settings.View, stage.Name).Set(1)
			}
		}
	}
}

func (m *meters) reloaded(d digest) {
	m.refused.Set(0)
	m.versions.Reset()
	m.versions.WithLabelValues("sha512", hex.EncodeToString(d[:])).Set(1)
}
