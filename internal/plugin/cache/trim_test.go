package cache_test

import (
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
)

func TestTrimKeepsWhatCanStillBeServed(t *testing.T) {
	for name, c := range map[string]struct {
		corefile string
		lasts    time.Duration
	}{
		"for an outage":   {"cache 30", 300 * time.Second},
		"for serve_stale": {"cache 30 {\nserve_stale 10s\n}", 40 * time.Second},
		"a raised TTL":    {"cache {\nsuccess 1024 900 600\n}", 600 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			before := clock.Now()
			w := start(t, c.corefile)
			w.at(0)
			for _, step := range []struct {
				at   clock.Instant
				want float64
			}{{before.Add(c.lasts - time.Second), 1}, {clock.Now().Add(c.lasts), 0}} {
				w.Stages[0].Handler.(interface{ Trim(clock.Instant) }).Trim(step.at)
				if got := w.Metric("coredns_cache_entries"); got != step.want {
					t.Errorf("after %s there are %v entries, want %v", step.at.Sub(before), got, step.want)
				}
			}
		})
	}
}
