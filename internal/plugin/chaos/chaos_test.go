package chaos_test

import (
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/chaos"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/version"
)

func TestAnswers(t *testing.T) {
	long := strings.Repeat("x", 255)
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ arguments, question, want string }{
		"own version":   {"", "TXT version.bind", `NOERROR; an version.bind. 0 CH TXT "keeldns-` + version.Number + `"`},
		"given version": {`a\b`, "TXT version.server", `NOERROR; an version.server. 0 CH TXT "a\\b"`},
		"long version":  {long + "y", "TXT version.bind", `NOERROR; an version.bind. 0 CH TXT "` + long + `"`},
		"authors":       {"v b a b", "TXT authors.bind", `NOERROR; an authors.bind. 0 CH TXT "a"; an authors.bind. 0 CH TXT "b"`},
		"host":          {"", "TXT id.server", `NOERROR; an id.server. 0 CH TXT "` + host + `"`},
		"other name":    {"", "TXT other.bind", "NXDOMAIN aa"},
		"other type":    {"", "A version.bind", "NXDOMAIN aa"},
	} {
		t.Run(name, func(t *testing.T) {
			s := plugintest.New(t, ". {\nchaos "+c.arguments+"\nnext\n}", chaos.Directive(), plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
				return q.Authoritative("next", dns.RcodeNameError)
			}))
			s.Expect(c.question, c.want, plugintest.Class(dns.ClassCHAOS))
			s.Expect(c.question, "NXDOMAIN aa")
		})
	}
}
