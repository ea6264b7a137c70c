package auto_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/auto"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/zone/zonetest"
)

func TestZonesComeChangeAndGo(t *testing.T) {
	t.Chdir(t.TempDir())
	zonetest.Write(t, "z[1]/db.Red.test", zonetest.Text(1, "a TXT one"))
	zonetest.Write(t, "z[1]/db.red.example", zonetest.Text(1, "a TXT one"))
	s := plugintest.New(t, ". {\nauto test {\ndirectory z[1]\nreload 1ms\n}\n}", auto.Directive())
	s.Expect("TXT a.red.test", `NOERROR aa; an a.red.test. 5 IN TXT "one"`)
	s.Expect("TXT a.red.example", "REFUSED")
	s.Expect("TXT a.blue.test", "REFUSED")
	await := func(question, want string) {
		t.Helper()
		plugintest.Eventually(t, question+" gives "+want, func() bool { return strings.Contains(s.Ask(question).String(), want) })
	}
	zonetest.Write(t, "z[1]/below/db.blue.test", zonetest.Text(1, "a TXT two"))
	await("TXT a.blue.test", "two")
	zonetest.Write(t, "z[1]/db.Red.test", zonetest.Text(2, "a TXT three"))
	await("TXT a.red.test", "three")
	zonetest.Write(t, "z[1]/db.Red.test", "")
	plugintest.Eventually(t, "the fault is logged", func() bool { return strings.Contains(s.Log(), "has no SOA record") })
	await("TXT a.red.test", "three")
	if err := os.Remove("z[1]/db.Red.test"); err != nil {
		t.Fatal(err)
	}
	await("TXT a.red.test", "REFUSED")
}

func TestConfigMapVolumeWithAPattern(t *testing.T) {
	t.Chdir(t.TempDir())
	zonetest.Write(t, "z/..2027/oslo.zone", zonetest.Text(1, "a TXT one"))
	if err := errors.Join(os.Symlink("..2027", "z/..data"), os.Symlink("..data/oslo.zone", "z/oslo.zone")); err != nil {
		t.Fatal(err)
	}
	const corefile = ". {\nauto {\ndirectory z ^(.+)\\.zone$ {1}.test\n}\n}"
	if problems := plugintest.Problems(corefile, auto.Directive()); problems != "" {
		t.Error(problems)
	}
	plugintest.New(t, corefile, auto.Directive()).Expect("TXT a.oslo.test", `NOERROR aa; an a.oslo.test. 5 IN TXT "one"`)
}

func TestProblems(t *testing.T) {
	t.Chdir(t.TempDir())
	zonetest.Write(t, "bad/db.test", "")
	zonetest.Write(t, "one/db.test", zonetest.Text(1, ""))
	zonetest.Write(t, "two/db.test", zonetest.Text(1, ""))
	zonetest.Write(t, "two/old-db.test", zonetest.Text(1, ""))
	for name, c := range map[string]struct{ lines, want string }{
		"no folder":      {"", `warning: Corefile:2: auto: there is no folder to serve; add a "directory PATH" line to its block`},
		"missing folder": {"directory absent", `warning: Corefile:2: auto: absent has no file for these zones whose name matches db\.(.*)`},
		"wrong zone":     {"directory bad", "warning: Corefile:2: auto: the zone test. is not served: bad/db.test has no SOA record"},
		"one zone twice": {"directory two", "warning: Corefile:2: auto: two/old-db.test is skipped: the zone test. is already in two/db.test"},
		"other zones":    {"directory one\n}\nauto test {", "warning: Corefile:5: auto: its zones replace those of the line before; put all the zones on one line"},
		"no group":       {"directory two x {1}", `Corefile:3: auto: directory: the pattern has no group; put the part that names the zone in parentheses, as in db\.(.*)`},
		"no template":    {"directory two (x)", "Corefile:3: auto: directory: the template for the origin is missing"},
	} {
		if got := plugintest.Problems(". {\nauto {\n"+c.lines+"\n}\n}", auto.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
