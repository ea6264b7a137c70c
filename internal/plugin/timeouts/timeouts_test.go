package timeouts_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/timeouts"
)

func TestSettings(t *testing.T) {
	for name, c := range map[string]struct {
		lines string
		want  plugin.Settings
	}{
		"units or seconds": {"read 5\nwrite 1m\nidle 24h", plugin.Settings{ReadTimeout: 5 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 24 * time.Hour}},
		"limit":            {"maxtcpqueries 128", plugin.Settings{MaxTCPQueries: 128}},
		"no limit":         {"maxtcpqueries 128\nmaxtcpqueries -1", plugin.Settings{}},
	} {
		got := plugintest.New(t, ". {\ntimeouts {\n"+c.lines+"\n}\n}", timeouts.Directive()).Servers[0].Sites[0].Settings
		if !reflect.DeepEqual(*got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, *got, c.want)
		}
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"empty":      {"timeouts", "Corefile:2: timeouts: sets nothing; give it a block with read, write, idle or maxtcpqueries"},
		"too short":  {"timeouts {\nread 10ms\n}", "Corefile:3: timeouts: read: the timeout must be 1s or more, not 10ms"},
		"too long":   {"timeouts {\nidle 25h\n}", "Corefile:3: timeouts: idle: the timeout must be 24h or less, not 25h"},
		"no queries": {"timeouts {\nmaxtcpqueries 0\n}", `Corefile:3: timeouts: maxtcpqueries: the limit, unless it is -1, must be a whole number, 1 or more, not "0"`},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", timeouts.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
