package debug_test

import (
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/debug"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestTurnsOnDebugLinesAndStacks(t *testing.T) {
	settings := plugintest.New(t, ". {\ndebug\n}", debug.Directive()).Servers[0].Sites[0].Settings
	if !settings.Debug || !settings.Stacktrace {
		t.Errorf("the settings are %+v", settings)
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"argument": {"debug on", `Corefile:2: debug: unexpected "on"; remove it, or give it a line of its own`},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", debug.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
