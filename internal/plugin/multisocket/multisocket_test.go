package multisocket_test

import (
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/multisocket"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestSockets(t *testing.T) {
	for line, want := range map[string]int{"multisocket": 0, "multisocket 4": 4} {
		if got := plugintest.New(t, ". {\n"+line+"\n}", multisocket.Directive()).Servers[0].Sites[0].Settings.Sockets; got != want {
			t.Errorf("%s: got %d, want %d", line, got, want)
		}
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"none": {"multisocket 0", `Corefile:2: multisocket: the number of sockets must be a whole number from 1 to 1024, not "0"`},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", multisocket.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
