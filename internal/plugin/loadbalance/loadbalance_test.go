package loadbalance_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/loadbalance"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// serve answers with records such as "a A 10.0.0.1". Those after "|" are additional.
func serve(t *testing.T, lines string, records ...string) *plugintest.Server {
	return plugintest.New(t, ". {\n"+lines+"\nfixed\n}", loadbalance.Directive(), plugintest.Stub("fixed", func(q *pipeline.Query) *pipeline.Answer {
		a := q.Authoritative("fixed", dns.RcodeSuccess)
		section := &a.Answer
		for _, text := range records {
			if text == "|" {
				section = &a.Extra
			} else if rr, err := dns.NewRR(text); err != nil {
				t.Error(err)
			} else {
				*section = append(*section, rr)
			}
		}
		return a
	}))
}

// orders counts each order that comes in so many replies, as the last characters of the records.
func orders(s *plugintest.Server, n int) (seen map[string]int, replayed bool) {
	seen = map[string]int{}
	for range n {
		reply, order := s.Ask("A a"), ""
		for _, rr := range append(reply.Answer, reply.Extra...) {
			text := strings.TrimSuffix(rr.String(), ".")
			order += text[len(text)-1:]
		}
		seen[order]++
		replayed = reply.Replayed
	}
	return seen, replayed
}

func TestOrder(t *testing.T) {
	const prefer = "loadbalance {\nprefer 10.9.0.0/16 10.1.0.0/16\nprefer 10.2.0.0/16\n}"
	for name, c := range map[string]struct {
		lines    string
		records  []string
		want     string
		replayed bool
	}{
		"aliases first":  {"loadbalance", []string{"c A 10.0.0.1", "a CNAME b", "c TYPE99 \\# 2 0174", "b CNAME c", "c A 10.0.0.2"}, `bc"12 bc"21`, true},
		"IPv6":           {"loadbalance round_robin", []string{"a AAAA ::1", "a AAAA ::2"}, "12 21", true},
		"mail":           {"loadbalance", []string{"a MX 1 x", "a MX 1 y"}, "xy yx", false},
		"additional set": {"loadbalance", []string{"a NS x", "|", "x A 10.0.0.1", "x A 10.0.0.2"}, "x12 x21", false},
		"two families":   {"loadbalance", []string{"a A 10.0.0.1", "a A 10.0.0.1", "a AAAA ::2"}, "112 121 211", false},
		"prefer":         {prefer, []string{"a A 10.3.0.4", "a A 10.2.0.3", "a A 10.1.0.1", "a A 10.1.0.2"}, "1234 2134", true},
		"prefer one":     {prefer, []string{"a A 10.3.0.4", "a A 10.2.0.3"}, "34", true},
	} {
		t.Run(name, func(t *testing.T) {
			seen, replayed := orders(serve(t, c.lines, c.records...), 100)
			if got := strings.Join(slices.Sorted(maps.Keys(seen)), " "); got != c.want || replayed != c.replayed {
				t.Errorf("got %s, replayed %v; want %s, %v", got, replayed, c.want, c.replayed)
			}
		})
	}
}

func TestAddressesOfDifferentTargetsAreReplayed(t *testing.T) {
	if _, replayed := orders(serve(t, "loadbalance", "a SRV 0 0 1 x", "a SRV 0 0 1 y", "|", "x A 10.0.0.1", "y A 10.0.0.2"), 2); !replayed {
		t.Error("not replayed")
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
}

func TestWeightsFollowTheirFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weights")
	s := serve(t, "loadbalance weighted "+path+" {\nreload 2ms\n}", "a A 10.0.0.1", "a A 10.0.0.2")
	if seen, replayed := orders(s, 100); len(seen) != 2 || !replayed {
		t.Errorf("without a file: %v, replayed %v", seen, replayed)
	}
	for _, step := range []struct{ text, logged string }{
		{"\ufeff# comment\r\nA\r\n\t10.0.0.2 9", "Successfully reloaded"},
		{"a\n10.0.0.1 0\n", "weights:2: the weight must be"},
	} {
		write(t, path, step.text)
		plugintest.Eventually(t, step.logged, func() bool { return strings.Contains(s.Log(), step.logged) })
		// The bounds lie more than seven standard deviations from 900.
		if seen, _ := orders(s, 1000); seen["21"] < 830 || seen["21"] > 970 {
			t.Errorf("after %q: %v", step.text, seen)
		}
	}
}

func TestProblems(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weights")
	for name, c := range map[string]struct{ lines, file, want string }{
		"policy":         {"random", "", `the policy cannot be "random"`},
		"no file named":  {"weighted", "", "the weight file is missing"},
		"reload alone":   {"{\nreload 1s\n}", "", `unknown option "reload"`},
		"network":        {"{\nprefer ten\n}", "", `not "ten"`},
		"missing":        {"weighted FILE.not", "", "warning: Corefile:2: loadbalance: open"},
		"missing always": {"weighted FILE.not {\nreload 0\n}", "", "no such file"},
		"replaced":       {"weighted FILE\nloadbalance", "", "warning: Corefile:3: loadbalance: replaces the weights in"},
		"no name":        {"weighted FILE", "10.0.0.1 1", "weights:1: a line with a name must come before"},
		"no weight":      {"weighted FILE", "a\n10.0.0.1", `weights:2: "10.0.0.1" is neither`},
		"heavy":          {"weighted FILE", "a\n10.0.0.1 256", "from 1 to 255"},
		"large":          {"weighted FILE", strings.Repeat("#", 16<<20+1), "larger than the limit of 16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			write(t, path, c.file)
			text := ". {\nloadbalance " + strings.ReplaceAll(c.lines, "FILE", path) + "\n}"
			got := plugintest.Problems(text, loadbalance.Directive())
			if !strings.Contains(got, c.want) || strings.HasPrefix(got, "warning") != strings.HasPrefix(c.want, "warning") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
