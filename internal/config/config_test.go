package config_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/config"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/bind"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/view"
)

func building(name string, build plugin.Builder) plugin.Directive {
	return plugin.Directive{Name: name, Parse: func(*plugin.Setup) plugin.Builder { return build }}
}

func table() []plugin.Directive {
	return []plugin.Directive{
		bind.Directive(),
		building("broken", func(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) { return nil, errors.New("no luck") }),
		building("idle", func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) { return next, nil }),
		building("pass", func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
			return pipeline.HandlerFunc(next.Serve), nil
		}),
		plugintest.Stub("local", (*pipeline.Query).Refuse),
		view.Directive(),
	}
}

func load(t testing.TB, text string, directives ...plugin.Directive) *config.Config {
	t.Helper()
	checked, report := config.Loader{Directives: directives, Source: corefile.System{}, Port: 1053}.Load("Corefile", text)
	if report.Failed() {
		t.Fatal(report.Err())
	}
	return checked
}

func TestProblems(t *testing.T) {
	const viewed = ". {\nview v {\nexpr true\n}\n}\n"
	for _, c := range []struct{ name, text, want string }{
		{"no block", "# nothing", `warning: Corefile: there is no server block, so the server would not start with this file alone; add one, such as ".:53 {"`},
		{"an unknown directive", ". {\nnone\n}", `Corefile:2: unknown directive "none"`},
		{"an unread argument", ". {\npass a\n}", `Corefile:2: pass: unexpected "a"; remove it, or give it a line of its own`},
		{"a directive twice", ". {\npass\npass\n}", "Corefile:3: pass: can stand only once in a server block, and is already at Corefile:2; merge the two"},
		{"a directive that repeats", ". {\nbind ::1\nbind 127.0.0.1\n}", ""},
		{
			"a wrong key does not hide the rest", ".:x {\nnone\n}",
			`Corefile:1: the port in ".:x" must be a number up to 65535; a server block starts with [SCHEME://]ZONE[:PORT]` + "\n" + `Corefile:2: unknown directive "none"`,
		},
		{
			"an address as a key", "127.0.0.1:53 {\n}",
			`warning: Corefile:1: 127.0.0.1 is read as a zone, and not as an address to listen on; write "." in its place, and the address on a bind line`,
		},
		{"another scheme", "grpc://. {\n}", "Corefile:1: serving grpc:// is not supported; use dns:// or tls://"},
		{"TLS without a certificate", "tls://. {\n}", `Corefile:1: a tls:// server block needs a certificate; add "tls CERT KEY"`},
		{
			"two schemes on a port", "a:853 {\n}\ntls://b {\n}",
			"Corefile:3: port 853 cannot serve both dns:// and tls://; give one of them another port\n" + `Corefile:3: a tls:// server block needs a certificate; add "tls CERT KEY"`,
		},
		{"a zone in two blocks", "a {\n}\nA.:53 {\n}", "Corefile:3: a. on port 53 is already served by the block at Corefile:1; merge the two"},
		{"a zone twice in a block", "a a {\n}", "Corefile:1: the server block names a. on port 53 twice; remove one"},
		{"a zone on two ports", "a {\n}\na:54 {\n}", ""},
		{"a zone on two addresses", "a {\nbind ::1\n}\na {\nbind 127.0.0.1\n}", ""},
		{
			"a zone on one address and on all", "a {\nbind ::1\n}\na {\n}",
			"Corefile:4: a. on port 53 is served both on all addresses and, with bind, on some; give both blocks a bind line",
		},
		{"views first", viewed + viewed + ". {\n}", ""},
		{
			"a view last", ". {\n}\n" + viewed,
			"warning: Corefile:3: this view never gets a query for .: the block at Corefile:1 takes them all; put blocks with a view first",
		},
		{
			"a directive with options outside any block", "bind ::1 {\nexcept ::2\nother\n}",
			`Corefile:1: bind stands outside any server block, so it is read as a zone; move it between the braces of one, such as ".:53 {"`,
		},
		{
			"a directive outside any block that makes a valid one", ". {\n}\npass 30",
			`warning: Corefile:3: pass stands outside any server block, so it is read as a zone; move it between the braces of one, such as ".:53 {"`,
		},
		{"the zone local", "local {\n}", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := plugintest.Problems(c.text, table()...); got != c.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, c.want)
			}
		})
	}
}

func TestDirectivesSeeTheirBlock(t *testing.T) {
	var got string
	load(t, "A.org a.org:54 10.0.0.0/8 {\nspy\n}", plugin.Directive{Name: "spy", Parse: func(s *plugin.Setup) plugin.Builder {
		got = fmt.Sprint(s.Zones, s.Ports)
		return nil
	}})
	if want := "[a.org. 10.in-addr.arpa.] [1053 54 1053]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBuildGroupsSitesByAddressAndOrdersStages(t *testing.T) {
	s := plugintest.New(t, "a b:54 {\nlocal\nidle\npass\n}\nc {\n}\nd:55 {\nbind ::1 127.0.0.1\nlocal\n}", table()...)
	var got []string
	for _, server := range s.Servers {
		for _, site := range server.Sites {
			line := server.String() + " " + site.Zone
			for _, stage := range site.Stages {
				line += " " + stage.Name
			}
			got = append(got, line)
		}
	}
	want := []string{"dns://:53 a. pass local", "dns://:53 c.", "dns://:54 b. pass local", "dns://[::1]:55 d. local", "dns://127.0.0.1:55 d. local"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestQueriesThatNothingAnswers(t *testing.T) {
	s := plugintest.New(t, "staged {\npass\n}\nempty {\nidle\n}", table()...)
	for name, want := range map[string]int{"staged": dns.RcodeServerFailure, "empty": dns.RcodeRefused, "other": dns.RcodeRefused} {
		if got := s.Ask("A " + name).Rcode; got != want {
			t.Errorf("%s: got %s, want %s", name, dns.RcodeToString[got], dns.RcodeToString[want])
		}
	}
}

func TestFailedBuildNamesTheLineAndLeavesNothingRunning(t *testing.T) {
	released := false
	holder := building("holder", func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		env.OnEnd(func() { released = true })
		return next, nil
	})
	_, err := load(t, "a {\nholder\n}\nb {\nbroken\n}", append(table(), holder)...).Build(new(plugin.Host), nil)
	if want := "Corefile:5: broken: no luck"; err == nil || err.Error() != want || !released {
		t.Errorf("got %v, want %s; released: %t", err, want, released)
	}
}

func TestSitesStopsWhenAsked(t *testing.T) {
	for address, zone := range load(t, "a b {\nbind ::1\n}", table()...).Blocks[0].Sites() {
		if want := (config.Address{Scheme: "dns", IP: netip.IPv6Loopback(), Port: 1053}); address != want || zone != "a." {
			t.Errorf("got %v and %s first", address, zone)
		}
		break
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		for shape, format := range map[string]string{"blocks": "z%d.example {\npass\n}\n", "zones": "z%d.example "} {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, format, i)
			}
			b.Run(fmt.Sprint(shape, "/", n), func(b *testing.B) {
				for b.Loop() {
					load(b, text.String(), table()...)
				}
			})
		}
	}
}
