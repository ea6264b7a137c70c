package health_test

import (
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/health"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestRepeatedLines(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"one address":   {"health :8081\nhealth {\nlameduck 1s\n}", ""},
		"two addresses": {"health\nhealth :8081", "warning: Corefile:3: health: :8081 replaces :8080, since a server block has one health address; keep one of the two"},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", health.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
