package querylog_test

import (
	"regexp"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/querylog"
)

func TestLines(t *testing.T) {
	answer := plugintest.Stub("answer", func(q *pipeline.Query) *pipeline.Answer {
		if q.Name == "gone.test." {
			return q.Authoritative("answer", dns.RcodeNameError)
		}
		return q.Authoritative("answer", dns.RcodeSuccess)
	})
	for _, c := range []struct {
		name, corefile, question string
		options                  []plugintest.Option
		want                     string
	}{
		{"common", "log", "A A.Test", nil, `10\.244\.0\.2:40000 - \d+ "A IN a\.test\. udp 24 false 512" NOERROR qr,aa,rd 24 [0-9.]+s`},
		{"combined", "log . {combined}", "MX a.test", []plugintest.Option{plugintest.From("fd00::2"), plugintest.TCP, plugintest.EDNS(1232, true)},
			`\[fd00::2\]:40000 - \d+ "MX IN a\.test\. tcp 35 true 65535" NOERROR qr,aa,rd 35 [0-9.]+s "0"`},
		{"a name stays text", "log . {name}", `A a\010[INFO]\"\027.test`, nil, `a\\010\[info\]\\"\\027\.test\.`},
		{"JSON", `log . "{\"n\":\"{name}\",{x}}"`, "A a.test", nil, `\{"n":"a\.test\.",\{x\}\}`},
		{"metadata", "metadata\nlog . \"{/log/class} {/log/type} {/no/such}\"", "A gone.test", nil, `denial NXDOMAIN -`},
		{"another class", "log {\nclass denial error\n}", "A a.test", nil, ""},
		{"another name", "log b.test c.test", "A a.test", nil, ""},
		{"the first rule decides", "log a.test {\nclass error\n}\nlog", "A a.test", nil, ""},
	} {
		s := plugintest.New(t, ". {\nanswer\n"+c.corefile+"\n}", metadata.Directive(), querylog.Directive(), answer)
		if s.Ask(c.question, c.options...); !s.Ask(c.question, c.options...).Replayed {
			t.Errorf("%s: logging kept the reply from being replayed", c.name)
		}
		want := `^(\[INFO\] ` + c.want + `\n){2}$`
		if c.want == "" {
			want = "^$"
		}
		if !regexp.MustCompile(want).MatchString(s.Log()) {
			t.Errorf("%s: logged %q", c.name, s.Log())
		}
	}
}
