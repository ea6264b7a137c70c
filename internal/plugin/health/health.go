// Package health serves the liveness probe.
package health

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the health directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "health", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	address := ":8080"
	for i, line := range s.Lines {
		earlier := address
		if address = line.ListenAddress(address); i > 0 && address != earlier {
			line.Warnf("%s replaces %s, since a server block has one health address", address, earlier).Hint("keep one of the two")
		}
		line.Options(corefile.Options{"lameduck": func(o *corefile.Args) { s.Settings.Lameduck = o.Duration("the time", 0) }})
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		ok := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "OK") })
		env.Endpoints = append(env.Endpoints, plugin.Endpoint{Address: address, Pattern: "/health", Handler: ok})
		_, err := plugin.Share(env, selfCheckKey(address), func() (struct{}, func(context.Context), error) {
			return struct{}{}, newSelfCheck(env, address), nil
		})
		return next, err
	}
}

type selfCheckKey string

// newSelfCheck times a probe of our own each second, since a slow one is an early sign of an overloaded pod.
func newSelfCheck(env *plugin.Env, address string) func(context.Context) {
	durations := env.Metrics.Histograms("coredns_health_request_duration_seconds",
		"Time that the server's own health request took.", prometheus.ExponentialBuckets(0.00025, 10, 5)).WithLabelValues()
	failures := env.Metrics.Counters("coredns_health_request_failures_total", "The server's own health requests that failed.").With()
	log, stopping := env.Log, env.Stopping
	return func(ctx context.Context) {
		client := &http.Client{Transport: new(http.Transport), Timeout: 3 * time.Second}
		defer client.CloseIdleConnections()
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-stopping:
				return
			case <-ticker.C:
			}
			began := time.Now()
			err := probe(client, address)
			if durations.Observe(time.Since(began).Seconds()); err != nil {
				failures.Inc()
				log.Warningf("Local health request failed: %v", err)
			}
		}
	}
}

func probe(client *http.Client, address string) error {
	response, err := client.Get("http://" + address + "/health")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", address, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
