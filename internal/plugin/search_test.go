package plugin_test

import (
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/plugin"
)

func TestHostSearch(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"plain":     {"search A.test b.test.", "a.test. b.test."},
		"a comment": {"search a.test # from DHCP", "a.test."},
		"the root":  {"search .", ""},
		"no name":   {"search a.test b..test", "a.test."},
	} {
		if got := strings.Join(plugin.HostSearch(corefile.Text{Path: "/etc/resolv.conf", Content: c.text}), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
