package node

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/keeldns/keeldns/internal/node/host"
	"github.com/keeldns/keeldns/internal/plugin"
)

// deadAfter is how long an address may go unanswered before /health fails. A flood can cost a lease, but not for so long.
const deadAfter = 10 * time.Second

func (a *Agent) addMetrics() {
	a.repairs = a.registry.Counters("keeldns_node_repairs_total", "Times that the link or the rules had to be put back.", "what")
	a.repairs.With("link")
	a.repairs.With("rules")
	for _, h := range a.heartbeats {
		a.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "keeldns_node_serving", Help: "1 while queries to the address go to the agent, and 0 while it gives way.",
			ConstLabels: prometheus.Labels{"address": h.address.Addr().String()},
		}, func() float64 {
			if h.renewedWithin(host.Lease) {
				return 1
			}
			return 0
		}))
	}
}

func (a *Agent) endpoints() []plugin.Endpoint {
	address := a.options.MetricsAddress
	if address == "" {
		return nil
	}
	return []plugin.Endpoint{
		{Address: address, Pattern: "/metrics", Handler: promhttp.HandlerFor(a.registry, promhttp.HandlerOpts{DisableCompression: true})},
		{Address: address, Pattern: "/health", Handler: http.HandlerFunc(a.serveHealth)},
	}
}

func (a *Agent) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if err := a.health(); err != nil && !a.predecessorServes() {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "OK")
}

func (a *Agent) health() error {
	if blocked := a.blocked.Load(); blocked != nil {
		return blocked
	}
	for _, h := range a.heartbeats {
		if !h.renewedWithin(deadAfter) {
			return fmt.Errorf("no answer at %s", h.address)
		}
	}
	return nil
}

// predecessorServes is for an agent that is not ready yet. The kubelet then probes only the predecessor, but the two
// share the port, so this one must answer for it.
func (a *Agent) predecessorServes() bool {
	if !a.succeeds || a.ready.Load() {
		return false
	}
	leased, _ := host.Layout{Link: a.options.Link}.Leased() // What cannot be read is no lease.
	return len(leased) > 0
}
