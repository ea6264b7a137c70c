package facts

import (
	"context"
	"errors"
	"fmt"
	"io"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	usualMetricsPort = 9153
	agentMetricsPort = 9253
	maxMetrics       = 32 << 20
)

// Metrics is what one scrape tells. Maps of upstreams are by their ADDRESS:PORT.
type Metrics struct {
	Server  survey.Server
	Version string
	// Plugins are those that see queries.
	Plugins map[string]bool
	// Traces counts the queries of traceType, by the server block's zone.
	Traces map[string]float64
	// Replies counts all of an upstream's, and GoodReplies those that say that a name exists or does not.
	Replies, GoodReplies, FailedProbes map[string]float64
	FailedReloads                      float64
	// Memory is what the Go runtime holds, in bytes.
	Memory float64

	// Only keeldns has the rest.
	Down, Looping map[string]bool
	// ViewAge is in seconds.
	ViewAge    float64
	OnLastGood bool
	// Refused says that the Corefile in the pod is one that a reload has refused.
	Refused bool
}

func scrape(ctx context.Context, tunnel *kube.Tunnel, port uint16) (*Metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, podPatience)
	defer cancel()
	body, err := tunnel.Get(ctx, port, "/metrics")
	if err != nil {
		return nil, fmt.Errorf("reading its metrics: %w", err)
	}
	defer body.Close()
	return ParseMetrics(io.LimitReader(body, maxMetrics))
}

// ParseMetrics reads the metrics of keeldns, or of CoreDNS since 1.7.
func ParseMetrics(text io.Reader) (*Metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return nil, fmt.Errorf("reading its metrics: %w", err)
	}
	m := &Metrics{
		Server: survey.CoreDNS, Plugins: map[string]bool{}, Traces: map[string]float64{}, Down: map[string]bool{}, Looping: map[string]bool{},
		Replies: map[string]float64{}, GoodReplies: map[string]float64{}, FailedProbes: map[string]float64{},
	}
	for name, family := range families {
		for _, sample := range family.Metric {
			m.add(name, sample)
		}
	}
	if m.Version == "" {
		return nil, errors.New("its metrics are not those of keeldns or CoreDNS")
	}
	return m, nil
}

func (m *Metrics) add(name string, sample *dto.Metric) {
	label := func(name string) string {
		for _, pair := range sample.Label {
			if pair.GetName() == name {
				return pair.GetValue()
			}
		}
		return ""
	}
	// A sample has only one of these.
	value := sample.GetCounter().GetValue() + sample.GetGauge().GetValue() + sample.GetUntyped().GetValue() + float64(sample.GetHistogram().GetSampleCount())
	switch name {
	case "coredns_build_info":
		m.Version = label("version")
	case "keeldns_memory_limit_bytes":
		m.Server = survey.Keeldns
	case "coredns_plugin_enabled":
		m.Plugins[label("name")] = true
	case "coredns_dns_requests_total":
		if label("type") == traceTypeName {
			m.Traces[label("zone")] += value
		}
	// CoreDNS 1.11 gave these their new names.
	case "coredns_proxy_request_duration_seconds", "coredns_forward_request_duration_seconds":
		m.Replies[label("to")] += value
		if definite(label("rcode")) {
			m.GoodReplies[label("to")] += value
		}
	case "coredns_proxy_healthcheck_failures_total", "coredns_forward_healthcheck_failures_total":
		m.FailedProbes[label("to")] += value
	case "coredns_forward_responses_total": // The old histogram has no rcode.
		if definite(label("rcode")) {
			m.GoodReplies[label("to")] += value
		}
	case "coredns_reload_failed_total":
		m.FailedReloads = value
	case "go_memstats_sys_bytes":
		m.Memory += value
	case "go_memstats_heap_released_bytes":
		m.Memory -= value
	case "keeldns_forward_upstream_unusable":
		if value > 0 && label("reason") == "loop" {
			m.Looping[label("to")] = true
		} else if value > 0 {
			m.Down[label("to")] = true
		}
	case "keeldns_cluster_view_age_seconds":
		m.ViewAge = value
	case "keeldns_corefile_refused":
		m.Refused = value > 0
	case "keeldns_corefile_fallback":
		m.OnLastGood = value > 0
	}
}
