//go:build linux

package kernel

import (
	"io"
	"net/netip"
	"testing"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/traffic"
)

func TestExplainForetellsWhatIsTaken(t *testing.T) {
	w, to := newWorld(t), netip.MustParseAddrPort(server4)
	engine := replies.NewEngine(logging.NewOutput(io.Discard).Logger(), metrics.NewRegistry(), 1)
	engine.Mirror = w.Table
	for name, want := range map[string]traffic.Tier{
		"records-1.test": traffic.Kernel, "missing.test": traffic.Kernel, "personal.test": traffic.Pipeline,
		"conditional.test": traffic.ReplyTable, "logged.test": traffic.ReplyTable,
		"signals-8.test": traffic.Kernel, "signals-9.test": traffic.ReplyTable,
		"records-12.ageing.test": traffic.Kernel, "records-13.ageing.test": traffic.ReplyTable,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := engine.Explain(w.service, query(name), pipeline.Client{Remote: to, Local: to}, new(pipeline.Trace))
			if err != nil || got.Tier != want || (got.Obstacle == "") != (want == traffic.Kernel) || w.holds(name) {
				t.Fatalf("got %+v, %v, want %s", got.Forecast, err, want)
			}
			if w.ask(name); w.holds(name) != (want == traffic.Kernel) {
				t.Errorf("the kernel holds it: %t", w.holds(name))
			}
		})
	}
}
