package rewrite_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/plugin/rewrite"
)

// echo tells in a TXT record what it was asked. The first label can ask for something else.
func echo(q *pipeline.Query) *pipeline.Answer {
	a := q.Authoritative("echo", dns.RcodeSuccess)
	a.Options = q.Options
	switch label, rest, _ := strings.Cut(q.Name, "."); label {
	case "srv":
		a.Answer = []dns.RR{&dns.SRV{Hdr: pipeline.Header(q.Name, dns.TypeSRV, 30), Target: "host." + rest}}
		a.Extra = []dns.RR{&dns.TXT{Hdr: pipeline.Header("host."+rest, dns.TypeTXT, 30), Txt: []string{"glue"}}}
	case "dangling":
		a.Rcode = dns.RcodeNameError
		fallthrough
	case "alias":
		a.Answer = []dns.RR{
			&dns.CNAME{Hdr: pipeline.Header(q.Name, dns.TypeCNAME, 30), Target: "Target." + rest},
			&dns.TXT{Hdr: pipeline.Header("Target."+rest, dns.TypeTXT, 30), Txt: []string{"old"}},
		}
	case "fail":
		a.Rcode = dns.RcodeServerFailure
	case "ageing":
		a.AgesFrom = q.Now
		fallthrough
	default:
		seen := fmt.Sprint(q.Name, " ", dns.Class(q.Class), " ", dns.Type(q.Type))
		if q.EDNS {
			seen += fmt.Sprint(" ", q.Options)
		}
		a.Answer = []dns.RR{&dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, 30), Txt: []string{seen}}}
	}
	return a
}

func directives() []plugin.Directive {
	return []plugin.Directive{metadata.Directive(), rewrite.Directive(), plugintest.Stub("echo", echo)}
}

// block takes rules without the word rewrite, with " | " between them.
func block(zone, rules string) string {
	return zone + " {\nrewrite " + strings.ReplaceAll(rules, " | ", "\nrewrite ") + "\necho\n}"
}

func serve(t testing.TB, rules string) *plugintest.Server {
	return plugintest.New(t, block(".", rules), directives()...)
}

func TestRules(t *testing.T) {
	asked := func(owner, seen string) string {
		return fmt.Sprintf(`NOERROR aa; an %s 30 IN TXT "%s IN TXT"`, owner, seen)
	}
	srv := func(owner, host string) string {
		return fmt.Sprintf(`NOERROR aa; an %s 30 IN SRV 0 0 0 %s; ar %[2]s 30 IN TXT "glue"`, owner, host)
	}
	for name, c := range map[string]struct{ rules, name, want string }{
		"exact":               {"name A.test b.test", "a.test", asked("a.test.", "b.test.")},
		"exact, not below":    {"name a.test b.test", "x.a.test", asked("x.a.test.", "x.a.test.")},
		"prefix":              {"name prefix old new", "old.test", asked("old.test.", "new.test.")},
		"suffix":              {"name suffix .a.test .b.test", "x.a.test", asked("x.a.test.", "x.b.test.")},
		"substring":           {"name substring .a. .b.", "x.a.y.a.test", asked("x.a.y.a.test.", "x.b.y.b.test.")},
		"regex":               {`name regex (.*)-(.*)\.test {2}.{1}.example`, "a-b.test", asked("a-b.test.", "b.a.example.")},
		"braces in the name":  {`name regex (.*)-(.*)\.test {1}.{2}`, "{2}-b.test", asked("{2}-b.test.", "{2}.b.")},
		"invalid outcome":     {`name regex (x*)\.test {1}.example`, "a.test", "SERVFAIL"},
		"outcome too long":    {`name regex (.*) {1}{1}{1}{1}test`, strings.Repeat("a", 63), "SERVFAIL"},
		"stop":                {"name a.test b.test | name b.test c.test", "a.test", asked("a.test.", "b.test.")},
		"continue":            {"continue name a.test b.test | name suffix b.test c.test", "a.test", asked("a.test.", "c.test.")},
		"continue, not back":  {"name b.test c.test | continue name a.test b.test", "a.test", asked("a.test.", "b.test.")},
		"first of two kinds":  {"name regex ^a one.test | name a.test two.test", "a.test", asked("a.test.", "one.test.")},
		"only the owner":      {"name suffix a.test b.test", "srv.a.test", srv("srv.a.test.", "host.b.test.")},
		"auto suffix":         {"name suffix a.test b.test answer auto", "srv.a.test", srv("srv.a.test.", "host.a.test.")},
		"name and value":      {"stop {\nname suffix a.test b.test\nanswer name (.*).b.test {1}.c.test\nvalue (.*).b.test {1}.c.test\n}", "srv.a.test", srv("srv.a.test.", "host.c.test.")},
		"type":                {"type TXT MX", "a.test", `NOERROR aa; an a.test. 30 IN TXT "a.test. IN MX"`},
		"class":               {"class IN CH", "a.test", `NOERROR aa; an a.test. 30 IN TXT "a.test. CH TXT"`},
		"ttl":                 {"ttl a.test 7", "a.test", `NOERROR aa; an a.test. 7 IN TXT "a.test. IN TXT"`},
		"ttl floor":           {"ttl suffix test 60-", "a.test", `NOERROR aa; an a.test. 60 IN TXT "a.test. IN TXT"`},
		"ttl within range":    {"ttl regex ^a -60", "a.test", asked("a.test.", "a.test.")},
		"rcode":               {"rcode fail.test SERVFAIL 3", "fail.test", "NXDOMAIN aa"},
		"other rcode":         {"rcode prefix fail REFUSED NOERROR", "fail.test", "SERVFAIL aa"},
		"cname":               {"cname target.test new.test", "alias.test", `NOERROR aa; an alias.test. 30 IN CNAME new.test.; an new.test. 30 IN TXT "new.test. IN TXT"`},
		"cname that dangled":  {`cname regex ^TARGET\.(\S*) n.{1}`, "dangling.test", `NOERROR aa; an dangling.test. 30 IN CNAME n.test.; an n.test. 30 IN TXT "n.test. IN TXT"`},
		"option without EDNS": {"edns0 local set 0xffee {qtype}", "a.test", `NOERROR aa; an a.test. 30 IN TXT "a.test. IN TXT [65518:0x0010]"`},
		"label without value": {"edns0 local set 0xffee {no/label} | name a.test b.test", "a.test", asked("a.test.", "b.test.")},
	} {
		t.Run(name, func(t *testing.T) {
			if reply := serve(t, c.rules).Expect("TXT "+c.name, c.want); !reply.Replayed && c.want != "SERVFAIL" {
				t.Error("not replayed")
			}
		})
	}
}

func TestOptions(t *testing.T) {
	const own = "65001:0x01"
	for name, c := range map[string]struct{ rules, sent, returned string }{
		"set":             {"edns0 local set 65001 ab", "65001:0x6162", "65001:0x6162"},
		"set and revert":  {"edns0 local set 65001 0x02 revert", "65001:0x02", own},
		"add and revert":  {"edns0 local append 65002 {client_ip} revert", own + " 65002:0x0af40002", own},
		"append, present": {"edns0 local append 65001 x", own, own},
		"replace, absent": {"edns0 local replace 65002 x", own, own},
		"server":          {"continue edns0 local set 65001 {server_ip} revert | edns0 local set 65002 {server_port} revert", "65001:0x0af40001 65002:0x0035", own},
		"subnet":          {"edns0 subnet set 16 56 revert", own + " 10.244.0.0/16/0", own},
		"unset":           {"continue edns0 nsid set | continue edns0 nsid unset | edns0 local unset 65001", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			want := fmt.Sprintf(`NOERROR aa; an a.test. 30 IN TXT "a.test. IN TXT [%s]"`, c.sent)
			if c.returned != "" {
				want += "; option 65001 " + c.returned
			}
			if !serve(t, c.rules).Expect("TXT a.test", want, plugintest.EDNS(1232, false, &dns.EDNS0_LOCAL{Code: 65001, Data: []byte{1}})).Replayed {
				t.Error("not replayed")
			}
		})
	}
}

func TestSubnetIsReplayedWithinItsNetworkOnly(t *testing.T) {
	s := serve(t, "edns0 subnet set 24 48")
	for _, step := range []struct {
		from, want string
		replayed   bool
	}{
		{"10.0.1.1", "10.0.1.0/24", false}, {"10.0.1.2", "10.0.1.0/24", true}, {"10.0.2.1", "10.0.2.0/24", false}, {"fd00::1", "[fd00::]/48", false},
	} {
		if reply := s.Ask("TXT a.test", plugintest.From(step.from)); !strings.Contains(reply.String(), step.want) || reply.Replayed != step.replayed {
			t.Errorf("%+v: got %s, replayed %v", step, reply, reply.Replayed)
		}
	}
}

func TestTTLsThatCountDown(t *testing.T) {
	for rule, replayed := range map[string]bool{"ttl ageing.test 20": true, "ttl ageing.test 10-20": false} {
		s := serve(t, rule)
		s.Ask("TXT ageing.test")
		s.Ahead = 5 * time.Second
		if reply := s.Ask("TXT ageing.test"); reply.Answer[0].Header().Ttl != 20 || reply.Replayed != replayed {
			t.Errorf("%s: got %s, replayed %v", rule, reply, reply.Replayed)
		}
	}
}

func manyRules(n int) string {
	rules := make([]string, n)
	for i := range rules {
		rules[i] = fmt.Sprintf(`name regex ^(.*)\.team%d\.example\.$ {1}.ns%[1]d.local answer auto`, i)
	}
	return strings.Join(rules, " | ")
}

func TestEachOfManyRulesIsFound(t *testing.T) {
	s := serve(t, manyRules(200))
	for i := range 200 {
		name := fmt.Sprintf("a.team%d.example.", i)
		s.Expect("TXT "+name, fmt.Sprintf(`NOERROR aa; an %s 30 IN TXT "a.ns%d.local. IN TXT"`, name, i))
	}
}

func BenchmarkNewName(b *testing.B) {
	for _, n := range []int{1, 200} {
		for _, name := range []string{"web.shop.svc.cluster.local.", "web.team0.example."} {
			b.Run(fmt.Sprint(n, "/", name), func(b *testing.B) {
				answer := new(pipeline.Answer)
				end := plugintest.Stub("echo", func(*pipeline.Query) *pipeline.Answer { return answer })
				stage := plugintest.New(b, block(".", manyRules(n)), rewrite.Directive(), end).Servers[0].Sites[0].Stages[0].Handler
				q := &pipeline.Query{Name: name}
				for b.Loop() {
					stage.Serve(q)
				}
			})
		}
	}
}

func TestProblems(t *testing.T) {
	const shadowed = "can never match: the rule at Corefile:2 takes its queries and stops"
	for name, c := range map[string]struct{ zone, rules, want string }{
		"one name":          {".", "name a.test", "the new name is missing"},
		"kind of rule":      {".", "nam a b", `did you mean "name"?`},
		"kind of match":     {".", "name glob a b", `the kind of match cannot be "glob"`},
		"regex":             {".", "name regex ( b", "missing closing )"},
		"too few groups":    {".", "name regex (a) {1}.{2}", "Corefile:2: rewrite: {1}.{2}. uses {2}, but (a) has no such group"},
		"wrong group":       {".", "name regex (a) {2}", "warning: Corefile:2: rewrite: {2}. uses {2}"},
		"answer first":      {".", "stop {\nanswer auto\n}", `"answer" must follow a name rule`},
		"bare answer":       {".", "name exact a b answer", `the word after "answer" is missing`},
		"two in a block":    {".", "stop {\nname exact a b\nname exact c d\n}", `unexpected "name" after the new name`},
		"half in a block":   {".", "name suffix a b {\nanswer auto\n}", "cannot start on this line"},
		"auto and name":     {".", "name suffix a b answer auto name c d", "cannot be combined"},
		"name auto":         {".", "name suffix a b answer name auto", `or write "answer auto"`},
		"name auto, more":   {".", "name suffix a b answer name auto answer value c d", ""},
		"ttl range":         {".", "ttl a 9-1", `"9-1" is not a TTL`},
		"ttl dash":          {".", "ttl a -", `"-" is not a TTL`},
		"rcode":             {".", "rcode a 24 0", "from 0 to 23"},
		"hex":               {".", "edns0 local set 1 0xz", "pairs of hexadecimal digits"},
		"variable":          {".", "edns0 local set 1 {nope}", "unknown variable {nope}"},
		"no metadata":       {".", "edns0 local set 1 {a/b}", "{a/b} never has a value"},
		"prefix length":     {".", "edns0 subnet set 33 56", "from 0 to 32"},
		"same name":         {".", "name a.test b | ttl a.test 5", shadowed},
		"under a suffix":    {".", "name suffix .test b | name suffix .a.test c", shadowed},
		"under a regex":     {".", `name regex .*\.test b | name a.test c`, shadowed},
		"same regex":        {".", `name regex long.*text b | name regex long.*text c`, shadowed},
		"same type":         {".", "type A MX | type A TXT", shadowed},
		"after cname":       {".", "cname a b | cname c d", shadowed},
		"after edns0":       {".", "edns0 nsid set | name c d", shadowed},
		"after edns0 maybe": {".", "edns0 nsid replace | name c d", ""},
		"narrow first":      {".", "name a.test b | name suffix a.test c", ""},
		"renamed between":   {".", "name a.test b | continue name c.test a.test | name a.test d", ""},
		"outside":           {"a.test", "name b.test c", "only names in a.test. get here"},
		"suffix outside":    {"a.test", "name suffix .b.test c", "only names in a.test. get here"},
		"suffix inside":     {"a.test", "ttl suffix .b.a.test 1 | ttl suffix .a.test 1 | ttl suffix st 1", ""},
		"brought outside":   {"a.test", "continue name a.test b.test | name b.test c", ""},
		"capitals":          {".", "name regex A b", "lower-case"},
		"cname without dot": {".", "cname suffix .a.test .b.test", "final dot"},
		"asterisk":          {".", "name *.a.test b", "is no wildcard"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := plugintest.Problems(block(c.zone, c.rules), directives()...); !strings.Contains(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func FuzzRules(f *testing.F) {
	for _, rules := range []string{"name regex (a)(.*) {2}{1} answer name (.*) {1} value b c", "continue ttl a.test 1-2 | cname prefix t u", "edns0 local set 1 {qname} revert"} {
		f.Add(rules)
	}
	f.Fuzz(func(t *testing.T, rules string) {
		if strings.ContainsAny(rules, "\r\n") || plugintest.Problems(block(".", rules), directives()...) != "" {
			return
		}
		s := serve(t, rules)
		for _, question := range []string{"A a.test", "A alias.test", "SRV srv.a.test"} {
			if reply := s.Ask(question); reply.Msg == nil || strings.Contains(s.Log(), "goroutine") {
				t.Errorf("%s: %s\n%s", question, reply, s.Log())
			}
		}
	})
}
