// Package prometheus counts queries, and serves all the server's metrics.
package prometheus

import (
	"crypto/tls"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the prometheus directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "prometheus", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	var (
		address    = s.Line().ListenAddress("localhost:9153")
		allRuntime bool
		secure     *tls.Config
	)
	s.Line().Options(corefile.Options{
		"runtime_metrics": func(*corefile.Args) { allRuntime = true },
		"tls":             func(o *corefile.Args) { secure = parseWebConfig(s, o) },
	})
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		// Many server blocks may name one address, and only the first one's handler is ever called.
		export := sync.OnceValue(func() http.Handler { return exporter(env.Metrics, allRuntime) })
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { export().ServeHTTP(w, r) })
		env.Endpoints = append(env.Endpoints, plugin.Endpoint{Address: address, Pattern: "/metrics", TLS: secure, Handler: handler})
		return Count(env.Metrics, next), nil
	}
}

func exporter(registry *metrics.Registry, allRuntime bool) http.Handler {
	runtime, rules := metrics.NewRegistry(), []collectors.GoRuntimeMetricsRule{}
	if allRuntime {
		rules = append(rules, collectors.MetricsAll)
	}
	runtime.MustRegister(
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(rules...)),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry.With(runtime), promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}
