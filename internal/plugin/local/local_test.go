package local_test

import (
	"testing"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/local"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func serve(t *testing.T, lines string) *plugintest.Server {
	return plugintest.New(t, ". {\n"+lines+"\nnext\n}", local.Directive(), plugintest.Stub("next", (*pipeline.Query).Refuse))
}

func TestAnswers(t *testing.T) {
	const soa = " 604800 IN SOA localhost. root.localhost. 1 0 0 0 604800"
	s := serve(t, "local")
	for question, want := range map[string]string{
		"A localhost":                "NOERROR; an localhost. 604800 IN A 127.0.0.1",
		"AAAA app.localhost":         "NOERROR; an app.localhost. 604800 IN AAAA ::1",
		"A localhost.example.org":    "NOERROR; an localhost.example.org. 604800 IN A 127.0.0.1",
		"NS localhost":               "NOERROR; an localhost. 604800 IN NS localhost.",
		"NS app.localhost":           "NOERROR; ns app.localhost." + soa,
		"SOA 0.in-addr.arpa":         "NOERROR; an 0.in-addr.arpa." + soa,
		"A 0.in-addr.arpa":           "NOERROR; ns 0.in-addr.arpa." + soa,
		"PTR 1.0.0.127.in-addr.arpa": "NOERROR; an 1.0.0.127.in-addr.arpa. 604800 IN PTR localhost.",
		"PTR 0.0.127.in-addr.arpa":   "NOERROR; ns 127.in-addr.arpa." + soa,
		"PTR 2.0.0.127.in-addr.arpa": "NXDOMAIN; ns 127.in-addr.arpa." + soa,
		"A notlocalhost":             "REFUSED",
	} {
		if !s.Expect(question, want).Replayed {
			t.Errorf("%s was not replayed", question)
		}
	}
	if got := s.Metric("coredns_local_localhost_requests_total"); got != 6 {
		t.Errorf("counted %v queries for aliases, want 6", got)
	}
}

func TestPrefixOff(t *testing.T) {
	s := serve(t, "local {\nlocalhost_prefix off\n}")
	s.Expect("A localhost.example.org", "REFUSED")
	s.Expect("A app.localhost", "NOERROR; an app.localhost. 604800 IN A 127.0.0.1")
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"bad setting": {"local {\nlocalhost_prefix maybe\n}", `Corefile:3: local: localhost_prefix: the setting cannot be "maybe"; use one of: on, off`},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", local.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
