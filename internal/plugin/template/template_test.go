package template_test

import (
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/template"
)

// directives end in a stage that knows only an A record for real.test.
func directives() []plugin.Directive {
	return []plugin.Directive{template.Directive(), plugintest.Stub("rest", func(q *pipeline.Query) *pipeline.Answer {
		if q.Name != "real.test." || q.Type != dns.TypeA {
			return q.Authoritative("rest", dns.RcodeNameError)
		}
		a := q.Authoritative("rest", dns.RcodeSuccess)
		a.Answer = []dns.RR{&dns.A{Hdr: pipeline.Header(q.Name, dns.TypeA, 5), A: []byte{192, 0, 2, 9}}}
		return a
	})}
}

// block takes lines with " ~ " between them, and ´ for a quote within quotes.
func block(zone, lines string) string {
	return zone + " {\n" + strings.NewReplacer(" ~ ", "\n", "´", `\"`).Replace(lines) + "\nrest\n}"
}

func serve(t testing.TB, lines string) *plugintest.Server {
	return plugintest.New(t, block(".", lines), directives()...)
}

func TestAnswers(t *testing.T) {
	const (
		address = `template IN A test { ~ match ^a ~ answer "{{ .Name }} 60 IN A 192.0.2.1" ~ `
		alias   = `template IN A a.test { ~ answer "{{ .Name }} 60 IN CNAME Real.test" ~ }`
		passed  = "NXDOMAIN aa"
	)
	for name, c := range map[string]struct{ lines, question, want string }{
		"match":                {address + "}", "A a.test", "NOERROR aa; an a.test. 60 IN A 192.0.2.1"},
		"type ANY":             {address + "}", "ANY a.test", "NOERROR aa; an a.test. 60 IN A 192.0.2.1"},
		"no match":             {address + "}", "A b.test", "SERVFAIL"},
		"fallthrough":          {address + "fallthrough ~ }", "A b.test", passed},
		"fallthrough, not for": {address + "fallthrough c.test ~ }", "A b.test", "SERVFAIL"},
		"other zone":           {address + "}", "A a.example", passed},
		"other type":           {address + "}", "MX a.test", passed},
		"other family":         {address + "}", "AAAA a.test", "NOERROR aa"},
		"other family, denied": {address + "} ~ template IN ANY { ~ rcode NXDOMAIN ~ }", "AAAA a.test", "NOERROR aa"},
		"other family, no":     {address + "}", "AAAA b.test", passed},
		"no address given":     {"template IN AAAA", "A a.test", passed},
		"alias":                {alias, "A a.test", "NOERROR aa; an a.test. 60 IN CNAME Real.test.; an real.test. 5 IN A 192.0.2.9"},
		"alias, other family":  {alias, "AAAA a.test", "NOERROR aa"},
		"rcode SERVFAIL":       {"template IN A { ~ rcode SERVFAIL ~ }", "A a.test", "SERVFAIL"},
		"nothing rendered":     {`template IN A { ~ answer "{{ if false }}x{{ end }}" ~ }`, "A a.test", "NOERROR aa"},
		"sections": {
			`template ANY ANY test { ~ authority "{{ .Zone }} {{ .Class }} NS ns" ~ additional "ns 5 TXT {{ .Type }} {{ .Question.Qtype }}" ~ }`,
			"MX a.test", `NOERROR aa; ns test. 3600 IN NS ns.; ar ns. 5 IN TXT "MX" "15"`,
		},
		"groups": {
			`template IN A { ~ match ^no ^(?P<a>..)-(..) ~ answer "{{ .Name }} 5 A 10.0.{{ .Group.a }}.{{ parseInt (index .Match 2) 16 8 }}" ~ }`,
			"A 12-ff.test", "NOERROR aa; an 12-ff.test. 5 IN A 10.0.12.255",
		},
		"variables": {
			`template IN A { ~ match ^(\d+) ~ var n int(group(1)) * 2 ~ expr n < 256 ~ answer "{{ .Name }} 5 A 10.0.0.{{ .Var.n }}" ~ }`,
			"A 21.test", "NOERROR aa; an 21.test. 5 IN A 10.0.0.42",
		},
		"false condition": {"template IN A { ~ expr name() == 'b.' ~ fallthrough ~ }", "A a.test", passed},
	} {
		t.Run(name, func(t *testing.T) {
			if !serve(t, c.lines).Expect(c.question, c.want).Replayed {
				t.Error("not replayed")
			}
		})
	}
}

func TestWhatReadsTheClient(t *testing.T) {
	s := serve(t, `template IN A { ~ answer "{{ .Name }} 5 A {{ .Remote }}" ~ } ~ `+
		`template IN TXT { ~ answer "{{ .Name }} 5 TXT {{ .Question.Name }} {{ .Message.RecursionDesired }}" ~ } ~ `+
		`template IN MX { ~ ederror 15 "not here" ~ }`)
	for _, client := range []string{"10.0.0.1", "10.0.0.2"} {
		if !s.Expect("A a.test", "NOERROR aa; an a.test. 5 IN A "+client, plugintest.From(client)).Replayed {
			t.Error("not replayed to the same client")
		}
	}
	s.Expect("A b.test", "NOERROR aa; an b.test. 5 IN A 10.0.0.2", plugintest.From("10.0.0.2"))
	s.Expect("TXT a.test", `NOERROR aa; an a.test. 5 IN TXT "a.test." "true"`)
	s.Expect("TXT A.test", `NOERROR aa; an A.test. 5 IN TXT "A.test." "true"`)
	s.Expect("MX a.test", "NOERROR aa; option 15 15 (Blocked): (not here)", plugintest.EDNS(1232, false))
	if got := s.Metric("coredns_template_matches_total", "zone=.", "class=IN", "type=A"); got != 6 {
		t.Errorf("%v matches, want 6", got)
	}
}

func TestFailures(t *testing.T) {
	const rendering, parsing = "coredns_template_template_failures_total", "coredns_template_rr_failures_total"
	for name, c := range map[string]struct{ text, metric string }{
		"no such field": {"{{ .Nope }}", rendering},
		"silent loop":   {"{{ range 4000000000 }}{{ end }}", rendering},
		"inner loop":    {"{{ if false }}{{ else }}{{ with 1 }}{{ range 4000000000 }}{{ end }}{{ end }}{{ end }}", rendering},
		"recursion":     {"{{ define ´a´ }}{{ template ´a´ }}{{ template ´a´ }}{{ end }}{{ template ´a´ }}", rendering},
		"doubling":      {"{{ $a := ´a´ }}{{ range 64 }}{{ $a = print $a $a }}{{ end }}", rendering},
		"long output":   {"{{ range 9 }}{{ printf ´%9999d´ 1 }}{{ end }}", rendering},
		"no record":     {"{{ .Name }} 5 A {{ .Name }}", parsing},
		"include":       {"$INCLUDE records.zone", parsing},
		"generate":      {"($GENERATE 1-2 a$ A 10.0.0.$)", parsing},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, `template IN A { ~ answer "`+c.text+`" ~ }`)
			s.Expect("A a.test", "SERVFAIL")
			if got := s.Metric(c.metric, "section=answer"); got != 2 {
				t.Errorf("%s is %v, want 2", c.metric, got)
			}
		})
	}
}

// Whatever bytes a label holds, and wherever a template cuts it, the record keeps its shape.
func FuzzNamesStayText(f *testing.F) {
	for _, label := range []string{"plain", "a b", `"`, `" "x`, `a\`, `\"`, "a.b", "$INCLUDE", "$GENERATE 1-9", "a\nb 5 A 1.2.3.4", ";", "(", "@", "\xff"} {
		f.Add(label)
	}
	f.Fuzz(func(t *testing.T, label string) {
		if label == "" || len(label) > 40 {
			return
		}
		name, _, err := dns.UnpackDomainName(append(append([]byte{byte(len(label))}, label...), "\x04test\x00"...), 0)
		if err != nil {
			t.Fatal(err)
		}
		s := serve(t, `template IN TXT { ~ match ^(.)(.*)\.test\.$ ~ var v split(name(), '.')[0] ~ `+
			`answer "{{ .Name }} 5 TXT ´{{ index .Match 1 }}´ x{{ index .Match 2 }} ´{{ .Var.v }}´ ´{{ slice .Name 0 2 }}´ {{ .Question.Name }} end" ~ }`)
		reply := s.Ask("TXT " + name)
		if len(reply.Answer) != 1 || reply.Answer[0].Header().Name != name {
			t.Fatalf("%s: %s", name, reply)
		}
		if texts := reply.Answer[0].(*dns.TXT).Txt; len(texts) != 6 || texts[5] != "end" {
			t.Errorf("%s: %s", name, reply)
		}
	})
}

func TestProblems(t *testing.T) {
	const shadowed = "can never match: the one at Corefile:2 lets none"
	for name, c := range map[string]struct{ zone, lines, want string }{
		"no type":         {".", "template IN", "the type is missing"},
		"swapped":         {".", "template A IN", `the class cannot be "A"`},
		"regex":           {".", "template IN A { ~ match [a- ~ }", "missing closing ]"},
		"no regex":        {".", "template IN A { ~ match ~ }", "the regular expression is missing"},
		"action":          {".", `template IN A { ~ answer "{{ .Name" ~ }`, "unclosed action"},
		"function":        {".", `template IN A { ~ answer "{{ shout }}" ~ }`, `function "shout" not defined`},
		"empty record":    {".", `template IN A { ~ answer "" ~ }`, ""},
		"rcode":           {".", "template IN A { ~ rcode NXDOMIAN ~ }", `did you mean "NXDOMAIN"?`},
		"ANY as a zone":   {".", "template IN A ANY a.test", `warning: Corefile:2: template: ANY is read as the zone "any."`},
		"denied AAAA":     {".", "template ANY AAAA { ~ rcode NXDOMAIN ~ }", "musl"},
		"denied outright": {".", "template ANY ANY a.test { ~ rcode NXDOMAIN ~ }", ""},
		"outside":         {"a.test", "template IN A b.test", "its zones lie outside"},
		"around":          {"a.test", "template IN A test", ""},
		"regex outside":   {".", `template IN A a.test { ~ match b\.test\.$ ~ }`, "only names in a.test. get here"},
		"no fallthrough":  {".", "template IN ANY test { ~ match a ~ } ~ template IN A b.test", shadowed},
		"takes all":       {".", "template IN A { ~ fallthrough ~ } ~ template IN A b.test", shadowed},
		"falls through":   {".", "template IN A { ~ match a ~ fallthrough ~ } ~ template IN A", ""},
		"wider later":     {".", "template IN A a.test ~ template IN A a.test b.test ~ template IN ANY a.test", ""},
		"no record":       {".", `template IN A { ~ answer "{{ .Name }} 60 IN {{ .Type }} 10.0.0.300" ~ }`, "this is no record"},
		"upstream":        {".", "template IN A { ~ upstream 192.0.2.1 ~ }", "not through these addresses"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := plugintest.Problems(block(c.zone, c.lines), directives()...); !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func BenchmarkNewName(b *testing.B) {
	s := serve(b, `template IN A test { ~ match ^.+\.apps\.test\.$ ~ answer "{{ .Name }} 60 IN {{ .Type }} 192.0.2.1" ~ }`)
	stage := s.Servers[0].Sites[0].Stages[0].Handler
	for b.Loop() {
		stage.Serve(&pipeline.Query{Name: "a.apps.test.", Type: dns.TypeA, Class: dns.ClassINET, Site: new(pipeline.Site), Reuse: new(pipeline.Reuse)})
	}
}
