//go:build linux && e2e

package kernel

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/wire"
)

// listen returns the hits so far, by client, name and response code.
func (r running) listen() map[string]uint64 {
	heard := map[string]uint64{}
	r.store.watch(func(e *pipeline.Exchange) {
		heard[fmt.Sprint(e.Client.Remote.Addr(), " ", e.Request.Name(), " ", wire.RcodeName(wire.Rcode(e.Reply)))] += e.Times
	})
	return heard
}

func (r running) repeat(tb testing.TB, d datagram, times int) {
	r.learn(d)
	for range times {
		if r.run(tb, d.frame(), nil) == nil {
			tb.Fatal("the program has not answered")
		}
	}
}

func TestEachHitIsHeardWhileTheyAreFew(t *testing.T) {
	r := start(t, smallTable)
	r.repeat(t, queryTo(server4, query("unwatched.test")), 7)
	heard := r.listen()
	r.repeat(t, queryTo(server4, query("records-1.test")), 5)
	r.repeat(t, queryTo(server6, query("Missing.test")), 3)
	r.reload() // It removes the records, which must not take their samples along.
	if got, want := fmt.Sprint(heard), "map[10.0.0.2 records-1.test. NOERROR:5 fd00::2 missing.test. NXDOMAIN:3]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	r.store.unwatch()
	r.repeat(t, queryTo(server4, query("records-1.test")), 5)
	if drawn := r.store.control.samples.drawn.Load(); drawn != 8 {
		t.Errorf("the program drew %d samples, want only the 8 while it was watched", drawn)
	}
}

func TestAFloodIsSampledWithoutBias(t *testing.T) {
	const rounds, each = 30, 2000
	r := start(t, smallTable)
	heard := r.listen()
	for round := range rounds {
		r.repeat(t, queryTo(server4, query("records-1.test")), each)
		if r.store.adjustChance(); round == 0 && heard["10.0.0.2 records-1.test. NOERROR"] != each {
			t.Errorf("a ring that ran over gave %v, want %d", heard, each)
		}
	}
	// Some 6,000 samples have a standard deviation of 1.3%.
	if got := float64(heard["10.0.0.2 records-1.test. NOERROR"]); math.Abs(got/(rounds*each)-1) > 0.1 {
		t.Errorf("estimated %.0f hits of %d", got, rounds*each)
	}
	if drawn := r.store.control.samples.drawn.Load(); drawn > each+rounds*sampleSlots {
		t.Errorf("drew %d samples", drawn)
	}
}

// BenchmarkHit gives the median of the kernel's own timings of the program, with and without somebody watching.
func BenchmarkHit(b *testing.B) {
	r, d := start(b, smallTable), queryTo(server4, query("missing.example.com.shop.svc.cluster.local"))
	r.learn(d)
	frame, timings := d.frame(), map[string][]time.Duration{}
	for b.Loop() {
		// A flood of 300,000 hits a second brings the chance down to this.
		for unit, chance := range map[string]uint32{"ns/unwatched": 0, "ns/watched": certain / 128, "ns/sampled": certain} {
			r.store.control.samples.chance.Store(chance)
			verdict, took, err := r.program.Benchmark(frame, 1, nil)
			if err != nil || verdict != tcxRedirect {
				b.Fatal(verdict, err)
			}
			timings[unit] = append(timings[unit], took)
		}
	}
	for unit, all := range timings {
		slices.Sort(all)
		b.ReportMetric(float64(all[len(all)/2]), unit)
	}
}
