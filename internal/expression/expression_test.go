package expression_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/expression"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

// judge answers with the outcome of its block, and shows the query to inspect if that is not nil.
func judge(inspect func(*pipeline.Query)) plugin.Directive {
	return plugin.Directive{Name: "judge", Parse: func(s *plugin.Setup) plugin.Builder {
		set := new(expression.Set)
		s.Line().Options(corefile.Options{"var": set.ReadVariable, "expr": set.ReadCondition})
		return func(*plugin.Env, pipeline.Handler) (pipeline.Handler, error) {
			return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
				variables, holds, err := set.Evaluate(q, nil)
				if inspect != nil {
					inspect(q)
				}
				a := q.Authoritative("judge", dns.RcodeSuccess)
				a.Answer = []dns.RR{&dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, 5), Txt: []string{fmt.Sprint(holds, variables, err)}}}
				return a
			}), nil
		}
	}}
}

func block(lines string) string { return ". {\njudge {\n" + lines + "\n}\n}" }

func outcome(reply plugintest.Reply) string { return reply.Answer[0].(*dns.TXT).Txt[0] }

func TestValues(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"question":     {"var v [name(), type(), class(), proto(), do(), bufsize(), opcode()]", "true map[v:[a.test. A IN udp false 512 0]] <nil>"},
		"addresses":    {"var v [client_ip(), port(), server_ip(), server_port(), size()]", "true map[v:[10.244.0.2 40000 10.244.0.1 53 24]] <nil>"},
		"variables":    {"var a 2\nvar b a * 3\nvar c fromJSON('1')\nvar d nil\nexpr b == 6 && c == 1 && d == nil", "true map[a:2 b:6 c:1 d:<nil>] <nil>"},
		"all must":     {"expr true\nexpr false", "false map[] <nil>"},
		"environment":  {"expr $env.name() == 'a.test.'", "true map[] <nil>"},
		"failure":      {"expr incidr(name(), '::/0')", `false map[] incidr: \"a.test.\" is not an IP address`},
		"endless loop": {"expr \"all(1..len(name()) * 1000000, # > 0)\"", "false map[] memory budget exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := outcome(plugintest.New(t, block(c.lines), judge(nil)).Ask("A a.test")); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestReplays(t *testing.T) {
	clients := []string{"10.0.0.1", "10.0.0.1", "10.0.0.2", "10.1.0.1", "10.2.0.1"}
	// Each client has a letter: the verdict, in capitals where it was replayed.
	for source, want := range map[string]string{
		"name() == 'a.test.'":                                       "tTTTT",
		"incidr(client_ip(), '10.0.0.0/16')":                        "tTTfF",
		"not incidr(client_ip(), '10.0.0.0/16')":                    "fFFtT",
		"type() == 'A' && incidr(client_ip(), '10.1.0.0/16')":       "fFFtF",
		"type() == 'MX' && id() > 0":                                "fFFFF",
		"client_ip() == '10.0.0.2' or client_ip() == '10.2.0.1'":    "fFtFT",
		"client_ip() != '10.0.0.2' and client_ip() != '10.2.0.1'":   "tTfTF",
		"client_ip() not in ['10.0.0.1', '10.1.0.1', '10.00.0.2']":  "fFtFT",
		"client_ip() startsWith '10.0.'":                            "tTtff",
		"server_port() == '53' && incidr(server_ip(), '0.0.0.0/0')": "tTTTT",
		"id() >= 0":           "ttttt",
		"now().Year() > 2000": "ttttt",
	} {
		t.Run(source, func(t *testing.T) {
			s, got := plugintest.New(t, block("expr "+source), judge(nil)), ""
			for _, client := range clients {
				reply := s.Ask("A a.test", plugintest.From(client))
				letter := outcome(reply)[:1]
				if reply.Replayed {
					letter = strings.ToUpper(letter)
				}
				got += letter
			}
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestReplayAllocatesNothing(t *testing.T) {
	var terms pipeline.Terms
	keep := judge(func(q *pipeline.Query) { terms = q.Reuse.Terms(pipeline.Mark{}, nil) })
	plugintest.New(t, block("expr incidr(client_ip(), '10.0.0.0/8') && client_ip() matches '2$' && server_ip() != ''"), keep).Ask("A a.test")
	client := plugintest.NewQuery("A a.test").Client
	if n := testing.AllocsPerRun(10, func() { terms.Admit(&client) }); n != 0 || !terms.Conditional() || !terms.Admit(&client) {
		t.Errorf("%v allocations; conditional %v", n, terms.Conditional())
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"empty":       {"expr", "the expression is missing"},
		"syntax":      {"expr name( ==", "unexpected token"},
		"unknown":     {"expr nam() == ''", "unknown name nam, in nam() == ''"},
		"no groups":   {"expr group(1) == ''", "unknown name group"},
		"types":       {"var n 1\nexpr n == 'a'", "mismatched types int and string"},
		"not a truth": {"expr name()", "type string, so it is never true"},
		"network":     {"expr incidr(client_ip(), '10.0.0.1')", `"10.0.0.1" is not a network`},
		"metadata":    {"expr metadata('a/b') == ''", "never has a value"},
		"bad name":    {"var 1a 1", `"1a" cannot name a variable`},
		"function":    {"var name 1", `"name" is taken`},
		"builtin":     {"var len 1", `"len" is taken`},
		"keyword":     {"var true 1", `"true" is taken`},
		"twice":       {"var a 1\nvar a 2", `"a" is taken`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := plugintest.Problems(block(c.lines), judge(nil)); !strings.Contains(got, c.want) || strings.Contains(got, "\n") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
