package autopath_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/expression/peer"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/autopath"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// cluster knows a few names, and the search path of one client.
type cluster struct{}

func (cluster) SearchPath(q *pipeline.Query) []string {
	if peer.Address(q).String() != "10.244.0.2" {
		return nil
	}
	return []string{"one.", "two.", strings.Repeat("long.", 30)}
}

func (cluster) Serve(q *pipeline.Query) *pipeline.Answer {
	a := q.Authoritative("cluster", dns.RcodeSuccess)
	switch q.Name {
	case "here.one.", "there.two.", "outside.", "fleeting.", "unserved.", "broken.":
		a.Answer = []dns.RR{&dns.A{Hdr: pipeline.Header(q.Name, dns.TypeA, 7), A: []byte{192, 0, 2, 1}}}
	case "one.", "empty.two.":
	case "unserved.two.":
		return q.Refuse()
	case "broken.two.":
		return q.Fail(dns.RcodeServerFailure, errors.New("timeout"))
	default:
		a.Rcode, a.Repeatable = dns.RcodeNameError, q.Name != "fleeting.two." && len(q.Name) < 255
	}
	return a
}

func directives() []plugin.Directive {
	return []plugin.Directive{autopath.Directive(), {Name: "kubernetes", Parse: func(s *plugin.Setup) plugin.Builder {
		s.Line().Lines(func(option *corefile.Args) { option.Rest() })
		return func(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) { return cluster{}, nil }
	}}}
}

func block(arguments string) string {
	return ". {\nautopath " + arguments + "\nkubernetes {\npods verified\n}\n}"
}

func alias(from, to string) string {
	return "NOERROR aa; an " + from + " 7 IN CNAME " + to + "; an " + to + " 7 IN A 192.0.2.1"
}

func TestWalk(t *testing.T) {
	for name, c := range map[string]struct {
		name, want string
		replayed   bool
		successes  float64
	}{
		"first domain":      {"here.one", "NOERROR aa; an here.one. 7 IN A 192.0.2.1", true, 2},
		"second domain":     {"there.one", alias("there.one.", "there.two."), true, 2},
		"as it is":          {"outside.one", alias("outside.one.", "outside."), true, 2},
		"no such type":      {"empty.one", "NOERROR aa", true, 2},
		"nowhere":           {"absent.one", "NXDOMAIN aa", true, 0},
		"too long for one":  {strings.Repeat("x.", 60) + "one", "NXDOMAIN aa", true, 0},
		"not the first":     {"outside.two", "NXDOMAIN aa", true, 0},
		"the domain itself": {"one", "NOERROR aa", true, 0},
		"past a refusal":    {"unserved.one", alias("unserved.one.", "unserved."), true, 2},
		"denial not kept":   {"fleeting.one", alias("fleeting.one.", "fleeting."), false, 2},
		"failure":           {"broken.one", "SERVFAIL", false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := plugintest.New(t, block("@kubernetes"), directives()...)
			replayed := s.Expect("A "+c.name, c.want).Replayed
			if successes := s.Metric("coredns_autopath_success_total"); replayed != c.replayed || successes != c.successes {
				t.Errorf("replayed %v, %v successes", replayed, successes)
			}
		})
	}
}

func TestOnlyForItsClientsAndZones(t *testing.T) {
	s := plugintest.New(t, block("there.one @kubernetes"), directives()...)
	s.Expect("A there.one", alias("there.one.", "there.two."))
	s.Expect("A there.one", "NXDOMAIN aa", plugintest.From("10.0.0.9"))
	s.Expect("A outside.one", "NXDOMAIN aa")
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFileIsFollowed(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "resolv.conf"), "\ufeffsearch\tOne three # two\r\n")
	s := plugintest.New(t, block(path), directives()...)
	s.Expect("A outside.one", alias("outside.one.", "outside."), plugintest.From("10.0.0.9"))
	s.Expect("A there.one", "NXDOMAIN aa")
	write(t, path, "search one two")
	plugintest.Eventually(t, "the new path is walked", func() bool { return s.Ask("A there.one").String() == alias("there.one.", "there.two.") })
}

func TestProblems(t *testing.T) {
	file := func(text string) string { return block(write(t, filepath.Join(t.TempDir(), "resolv.conf"), text)) }
	for name, c := range map[string]struct{ text, want string }{
		"no source":    {block(""), "a resolv.conf file or @kubernetes is missing"},
		"no file":      {block(filepath.Join(t.TempDir(), "none")), "no such file"},
		"no search":    {file("nameserver 192.0.2.1"), "has no search line"},
		"bad domain":   {file("search a..b"), `"a..b" is not a domain name`},
		"many domains": {file("search" + strings.Repeat(" a", 33)), "limit of 32"},
		"absent":       {block("@kubernets"), `the server block has no "kubernets"`},
		"unable":       {block("@autopath"), "autopath knows no search paths"},
		"unverified":   {". {\nautopath @kubernetes\nkubernetes\n}", "pods verified"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := plugintest.Problems(c.text, directives()...); !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
