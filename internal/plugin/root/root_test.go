package root_test

import (
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/root"
)

func TestRootIsForItsOwnBlock(t *testing.T) {
	sites := plugintest.New(t, "a.test {\nroot /zones\n}\nb.test {\n}", root.Directive()).Servers[0].Sites
	if a, b := sites[0].Settings.Root, sites[1].Settings.Root; a != "/zones" || b != "" {
		t.Errorf("the roots are %q and %q", a, b)
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"no folder": {"root", "Corefile:2: root: the folder is missing"},
		"twice":     {"root a\nroot b", "warning: Corefile:3: root: overrides the one at Corefile:2; keep one of the two"},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", root.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
