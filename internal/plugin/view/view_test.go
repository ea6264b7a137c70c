package view_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/view"
)

func directives() []plugin.Directive {
	return []plugin.Directive{metadata.Directive(), plugintest.Stub("tell", func(q *pipeline.Query) *pipeline.Answer {
		label, _ := q.Metadata("view/name")
		a := q.Authoritative("tell", dns.RcodeSuccess)
		a.Answer = []dns.RR{&dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, 5), Txt: []string{q.Site.View + "/" + label}}}
		return a
	}), view.Directive()}
}

func TestFirstBlockThatHoldsTakesTheQuery(t *testing.T) {
	s := plugintest.New(t, `
. {
	view failing {
		expr int(name()) > 0
	}
	tell
}
. {
	metadata
	view inside {
		expr incidr(client_ip(), '10.1.0.0/16')
	}
	tell
}
. {
	view stream {
		expr proto() == 'tcp'
		expr bufsize() == 65535
	}
	tell
}
. {
	tell
}`, directives()...)
	for _, step := range []struct {
		option   plugintest.Option
		want     string
		replayed bool
	}{
		{plugintest.From("10.2.0.1"), "/", false},
		{plugintest.From("10.1.0.1"), "inside/inside", false},
		{plugintest.From("10.3.0.1"), "/", true},
		{plugintest.From("10.1.0.2"), "inside/inside", true},
		{plugintest.TCP, "stream/", false},
	} {
		reply := s.Ask("TXT a.test", step.option)
		if want := fmt.Sprintf("NOERROR aa; an a.test. 5 IN TXT %q", step.want); reply.String() != want || reply.Replayed != step.replayed {
			t.Errorf("got %s, replayed %v; want %s, %v", reply, reply.Replayed, want, step.replayed)
		}
	}
}

func TestProblems(t *testing.T) {
	for lines, want := range map[string]string{
		"view":                  "the view's name is missing",
		"view a b":              `unexpected "b"`,
		"view a\nview b":        "can stand only once",
		"view a {\nexp true\n}": `did you mean "expr"?`,
	} {
		if got := plugintest.Problems(". {\n"+lines+"\n}", directives()...); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", lines, got, want)
		}
	}
}
