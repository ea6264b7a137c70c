package header_test

import (
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/header"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestFlags(t *testing.T) {
	next := plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
		if !q.RecursionDesired {
			return q.Refuse()
		}
		return q.Authoritative("next", dns.RcodeSuccess)
	})
	for name, c := range map[string]struct {
		rules, want string
		rd          bool
	}{
		"set":                               {"response set ra", "NOERROR aa ra", true},
		"the last rule wins":                {"response set aa ra\nRESPONSE Clear AA rd", "NOERROR ra", false},
		"later stages see the query change": {"query clear rd aa", "REFUSED", false},
		"bare failures stay bare":           {"query clear rd\nresponse set aa", "REFUSED", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := plugintest.New(t, ". {\nheader {\n"+c.rules+"\n}\nnext\n}", header.Directive(), next)
			if reply := s.Expect("A a.test", c.want); reply.RecursionDesired != c.rd || !reply.Replayed {
				t.Errorf("rd is %t, replayed %t", reply.RecursionDesired, reply.Replayed)
			}
		})
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"empty":           {"header", `Corefile:2: header: changes no flag; give it a block with a line such as "response set ra"`},
		"no selector":     {"header {\nset ra\n}", `Corefile:3: header: set: a line must start with "query" or "response"; write, for example, "response set ra"`},
		"no flag":         {"header {\nresponse set\n}", "Corefile:3: header: response: the flag is missing; use one of: aa, ra, rd"},
		"unknown flag":    {"header {\nresponse set zz\n}", `Corefile:3: header: response: the flag cannot be "zz"; use one of: aa, ra, rd`},
		"flag of replies": {"header {\nquery set ra\n}", `Corefile:3: header: query: setting ra is not supported, since it has no meaning in a query; write "response set ra"`},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", header.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
