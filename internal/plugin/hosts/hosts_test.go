package hosts_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/hosts"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

const passedOn = "NXDOMAIN aa"

func directives() []plugin.Directive {
	return []plugin.Directive{hosts.Directive(), plugintest.Stub("forward", func(q *pipeline.Query) *pipeline.Answer {
		return q.Authoritative("forward", dns.RcodeNameError)
	})}
}

// write replaces the file "names" at once, as a ConfigMap volume does.
func write(t *testing.T, text string) {
	if err := errors.Join(os.WriteFile("new", []byte(text), 0o600), os.Rename("new", "names")); err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, text, lines string) *plugintest.Server {
	t.Chdir(t.TempDir())
	write(t, text)
	return plugintest.New(t, ". {\n"+lines+"\nforward\n}", directives()...)
}

func TestAnswers(t *testing.T) {
	const (
		file = "192.0.2.9 Z.test b.test # c.test\n192.0.2.1 b.test b.test.\nfe80::1%eth0 b.test\n" +
			"192.0.2.5 *.dev.test\n::5 *.dev.test\n192.0.2.6 git.dev.test\n192.0.2.7 a.example\n"
		open = "hosts names {\n192.0.2.2 b.test\nttl 5\nfallthrough\n}"
	)
	for name, c := range map[string]struct{ lines, question, want string }{
		"file order, no repeats": {open, "A b.test", "NOERROR aa; an b.test. 5 IN A 192.0.2.9; an b.test. 5 IN A 192.0.2.1; an b.test. 5 IN A 192.0.2.2"},
		"address with a zone":    {open, "AAAA b.test", "NOERROR aa; an b.test. 5 IN AAAA fe80::1"},
		"other type":             {open, "MX b.test", "NOERROR aa"},
		"comment":                {open, "A c.test", passedOn},
		"reverse in file order":  {open, "PTR 9.2.0.192.in-addr.arpa", "NOERROR aa; an 9.2.0.192.in-addr.arpa. 5 IN PTR z.test.; an 9.2.0.192.in-addr.arpa. 5 IN PTR b.test."},
		"wildcard":               {open, "AAAA x.dev.test", "NOERROR aa; an x.dev.test. 5 IN AAAA ::5"},
		"wildcard is one label":  {open, "A x.y.dev.test", passedOn},
		"wildcard has no PTR":    {open, "PTR 5.2.0.192.in-addr.arpa", passedOn},
		"name hides wildcard":    {open, "AAAA git.dev.test", "NOERROR aa"},
		"no fallthrough":         {"hosts names", "A c.test", "SERVFAIL"},
		"fallthrough elsewhere":  {"hosts names {\nfallthrough example\n}", "A c.test", "SERVFAIL"},
		"outside the zones":      {"hosts names test", "A a.example", passedOn},
		"reverse of a zone":      {"hosts names test", "PTR 6.2.0.192.in-addr.arpa", "NOERROR aa; an 6.2.0.192.in-addr.arpa. 3600 IN PTR git.dev.test."},
		"reverse outside":        {"hosts names test", "PTR 7.2.0.192.in-addr.arpa", passedOn},
		"no_reverse":             {"hosts names {\nno_reverse\n}", "PTR 9.2.0.192.in-addr.arpa", passedOn},
		"other type passed on":   {"hosts names {\nfallthrough\nfallthrough_unsupported\n}", "MX z.test", passedOn},
		"other family kept":      {"hosts names {\nfallthrough\nfallthrough_unsupported\n}", "AAAA z.test", "NOERROR aa"},
	} {
		t.Run(name, func(t *testing.T) {
			if !serve(t, file, c.lines).Expect(c.question, c.want).Replayed {
				t.Error("not replayed")
			}
		})
	}
}

func TestReadsFilesHoweverSaved(t *testing.T) {
	for name, text := range map[string]string{
		"Windows":        "\ufeff192.0.2.1 a.test\r\n",
		"joined":         "::1 b.test\n\ufeff192.0.2.1 a.test",
		"tabs and case":  "\t192.0.2.1\tA.Test.",
		"no-break space": "192.0.2.1\u00a0a.test\n",
	} {
		t.Run(name, func(t *testing.T) {
			serve(t, text, "hosts names").Expect("A a.test", "NOERROR aa; an a.test. 3600 IN A 192.0.2.1")
		})
	}
}

func TestReloadTakesOnlySoundFiles(t *testing.T) {
	s := serve(t, "192.0.2.1 a.test", "hosts names {\n::1 inline.test\nreload 1ms\nfallthrough\n}")
	s.Expect("A b.test", passedOn)
	const want = "NOERROR aa; an b.test. 3600 IN A 192.0.2.2"
	write(t, "192.0.2.2 b.test c.test")
	plugintest.Eventually(t, "the change is counted", func() bool { return s.Metric("coredns_hosts_entries", "hostsfile=names") == 6 })
	s.Expect("A b.test", want)
	s.Expect("A a.test", passedOn)
	logged := func(text string) {
		plugintest.Eventually(t, text, func() bool { return strings.Contains(s.Log(), text) })
		s.Expect("A b.test", want)
	}
	write(t, "<html>404</html>")
	logged("names has wrong lines and no sound one")
	if err := os.Truncate("names", 65<<20); err != nil {
		t.Fatal(err)
	}
	logged("names is larger than the limit of 64 MiB")
	if err := os.Remove("names"); err != nil {
		t.Fatal(err)
	}
	logged("no such file")
}

func TestProblems(t *testing.T) {
	const sound = "hosts names {\nfallthrough\n}"
	for name, c := range map[string]struct{ file, lines, want string }{
		"bad address":  {"\n192.0.2.300 a", sound, `warning: Corefile:2: hosts: names:2: "192.0.2.300" is not an IP address, so the line is skipped`},
		"no name":      {"192.0.2.3 # a", sound, `warning: Corefile:2: hosts: names:1: 192.0.2.3 has no name, so the line is skipped`},
		"comma":        {"192.0.2.3 a, b", sound, `warning: Corefile:2: hosts: names:1: "a," is not a host name, so it is skipped`},
		"missing file": {"", "hosts absent", "warning: Corefile:2: hosts: open absent: no such file or directory"},
		"misspelt": {"", "hosts names {\nfalthrough\n}",
			`warning: Corefile:3: hosts: falthrough: "falthrough" is not an IP address, so the line is skipped; did you mean "fallthrough"?`},
		"late entry": {"", "hosts names {\nfallthrough\n::1 a\n}", "Corefile:4: hosts: ::1: only options can follow fallthrough; move fallthrough below the entries"},
		"hides forward": {"", "hosts names\nforward",
			`warning: Corefile:2: hosts: names that it does not list get SERVFAIL, and never reach forward; add "fallthrough" to its block`},
		"own zone": {"", "hosts names a.test\nforward", ""},
		"half":     {"", "hosts names {\nfallthrough_unsupported\n}", `Corefile:2: hosts: fallthrough_unsupported needs fallthrough; add a "fallthrough" line`},
	} {
		t.Chdir(t.TempDir())
		write(t, c.file)
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", directives()...); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
