package bind_test

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/bind"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestAddresses(t *testing.T) {
	links, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	loopback := links[slices.IndexFunc(links, func(link net.Interface) bool { return link.Flags&net.FlagLoopback != 0 })].Name
	for name, c := range map[string]struct{ lines, want string }{
		"both families":                  {"bind 192.0.2.1 2001:db8::1", "dns://192.0.2.1:53 dns://[2001:db8::1]:53"},
		"lines add up, without repeats":  {"bind 192.0.2.1\nbind ::ffff:192.0.2.1 192.0.2.2", "dns://192.0.2.1:53 dns://192.0.2.2:53"},
		"except an interface":            {"bind 127.0.0.1 192.0.2.1 {\nexcept " + loopback + "\n}", "dns://192.0.2.1:53"},
		"except is for its own line":     {"bind 192.0.2.1\nbind 192.0.2.1 192.0.2.2 {\nexcept 192.0.2.1\n}", "dns://192.0.2.1:53 dns://192.0.2.2:53"},
		"nothing left is not everywhere": {"bind " + loopback + " {\nexcept " + loopback + "\n}", ""},
	} {
		var got []string
		for _, server := range plugintest.New(t, ".:1 {\n}\n. {\n"+c.lines+"\n}", bind.Directive()).Servers[1:] {
			got = append(got, server.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: listens on %v, want %s", name, got, c.want)
		}
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"no address":        {"bind", "Corefile:2: bind: an address or interface is missing"},
		"unknown interface": {"bind nosuchif0", `Corefile:2: bind: "nosuchif0" is neither an IP address nor an interface of this machine`},
		"port":              {"bind 192.0.2.1:54", `Corefile:2: bind: "192.0.2.1:54" has a port; write "bind 192.0.2.1", and the port after the zone, as in ".:54 {"`},
		"nothing left":      {"bind ::1 {\nexcept ::1\n}", "warning: Corefile:2: bind: this leaves no address to listen on"},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", bind.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
