package file_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/file"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/zone/zonetest"
)

const (
	ns       = "; ns test. 5 IN NS ns.test."
	soa      = "; ns test. 5 IN SOA ns.example. ops.example. 1 1 1 1 5"
	passedOn = "NOERROR aa; an %s 9 IN TXT \"next\""
)

func serve(t *testing.T, records, lines string) *plugintest.Server {
	t.Chdir(t.TempDir())
	zonetest.Write(t, "db", zonetest.Text(1, records))
	zonetest.Write(t, "child", zonetest.Text(1, ""))
	return plugintest.New(t, ". {\n"+lines+"\nnext\n}", file.Directive(), plugintest.Stub("next", func(q *pipeline.Query) *pipeline.Answer {
		a := q.Authoritative("next", dns.RcodeSuccess)
		a.Answer = []dns.RR{&dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, 9), Txt: []string{"next"}}}
		return a
	}))
}

func TestAnswers(t *testing.T) {
	long := strings.Repeat("a.", 100)
	s := serve(t, `@ NS ns
ns A 192.0.2.53
HOST A 192.0.2.2
host A 192.0.2.1
h\111st A 192.0.2.2
mail MX 1 Host
www CNAME front
front CNAME HOST
far CNAME a.example.
broken CNAME nowhere
ping CNAME pong
pong CNAME ping
wild CNAME a.apps
down CNAME a.sub
*.apps TXT any
leaf.branch.apps TXT leaf
*.alias CNAME ns
old DNAME apps
grow DNAME `+long+`
sub NS ns.sub
sub DS 1 13 2 00
ns.sub A 192.0.2.54
`, "file db test")
	const referral = "; ns sub.test. 5 IN NS ns.sub.test.; ar ns.sub.test. 5 IN A 192.0.2.54"
	for name, c := range map[string]struct{ question, want string }{
		"spellings of one name": {"A host.test", "NOERROR aa; an host.test. 5 IN A 192.0.2.2; an host.test. 5 IN A 192.0.2.1" + ns},
		"name servers":          {"NS test", "NOERROR aa; an test. 5 IN NS ns.test.; ar ns.test. 5 IN A 192.0.2.53"},
		"additional addresses":  {"MX mail.test", "NOERROR aa; an mail.test. 5 IN MX 1 host.test." + ns + "; ar host.test. 5 IN A 192.0.2.2; ar host.test. 5 IN A 192.0.2.1"},
		"no such type":          {"TXT host.test", "NOERROR aa" + soa},
		"no such name":          {"A absent.test", "NXDOMAIN aa" + soa},
		"alias itself":          {"CNAME www.test", "NOERROR aa; an www.test. 5 IN CNAME front.test." + ns},
		"chain without data":    {"TXT www.test", "NOERROR aa; an www.test. 5 IN CNAME front.test.; an front.test. 5 IN CNAME host.test." + soa},
		"alias out of the zone": {"TXT far.test", `NOERROR aa; an far.test. 5 IN CNAME a.example.; an a.example. 9 IN TXT "next"` + ns},
		"dangling alias":        {"A broken.test", "NXDOMAIN aa; an broken.test. 5 IN CNAME nowhere.test." + soa},
		"loop":                  {"A ping.test", "NOERROR aa; an ping.test. 5 IN CNAME pong.test.; an pong.test. 5 IN CNAME ping.test." + ns},
		"alias to a wildcard":   {"TXT wild.test", `NOERROR aa; an wild.test. 5 IN CNAME a.apps.test.; an a.apps.test. 5 IN TXT "any"` + ns},
		"alias below a cut":     {"A down.test", "NOERROR aa; an down.test. 5 IN CNAME a.sub.test." + referral},
		"wildcard":              {"TXT a.b.apps.test", `NOERROR aa; an a.b.apps.test. 5 IN TXT "any"` + ns},
		"empty non-terminal":    {"TXT branch.apps.test", "NOERROR aa" + soa},
		"below one":             {"TXT twig.branch.apps.test", "NXDOMAIN aa" + soa},
		"wildcard alias":        {"A a.alias.test", "NOERROR aa; an a.alias.test. 5 IN CNAME ns.test.; an ns.test. 5 IN A 192.0.2.53" + ns},
		"DNAME":                 {"TXT a.old.test", `NOERROR aa; an old.test. 5 IN DNAME apps.test.; an a.old.test. 5 IN CNAME a.apps.test.; an a.apps.test. 5 IN TXT "any"` + ns},
		"owner of a DNAME":      {"TXT old.test", "NOERROR aa" + soa},
		"DNAME overflow":        {"A " + long + "grow.test", "YXDOMAIN aa; an grow.test. 5 IN DNAME " + long},
		"glue is no answer":     {"A ns.sub.test", "NOERROR" + referral},
		"DS at a cut":           {"DS sub.test", "NOERROR aa; an sub.test. 5 IN DS 1 13 2 00" + ns},
		"transfer":              {"AXFR test", "REFUSED"},
	} {
		t.Run(name, func(t *testing.T) {
			if !s.Expect(c.question, c.want).Replayed {
				t.Error("not replayed")
			}
		})
	}
}

func TestFallthrough(t *testing.T) {
	s := serve(t, "@ NS ns\na.b A 192.0.2.1", "file db test {\nfallthrough\n}")
	for _, name := range []string{"absent.test.", "b.test.", "test.", "other."} {
		s.Expect("TXT "+name, fmt.Sprintf(passedOn, name))
	}
	s.Expect("TXT a.b.test", "NOERROR aa"+soa)
	s.Expect("NS test", "NOERROR aa; an test. 5 IN NS ns.test.")
}

func TestParentAnswersForDS(t *testing.T) {
	s := serve(t, "sub NS ns.example.\nsub DS 1 13 2 00", "file db test\nfile child sub.test")
	s.Expect("DS sub.test", "NOERROR aa; an sub.test. 5 IN DS 1 13 2 00")
	s.Expect("A sub.test", "NOERROR aa; ns sub.test. 5 IN SOA ns.example. ops.example. 1 1 1 1 5")
}

func TestSignedZone(t *testing.T) {
	var records strings.Builder
	for _, line := range []string{
		"@ NS ns.example.", "@ NSEC a NS SOA", "a A 192.0.2.1", "a NSEC *.c A", "*.c CNAME a", "*.c NSEC x.e CNAME", "x.e A 192.0.2.2",
		"x.e NSEC sub A", "sub DS 1 13 2 00", "sub NSEC *.w NS DS", "*.w A 192.0.2.3", "*.w NSEC m.w A", "m.w A 192.0.2.4", "m.w NSEC @ A", "@ SOA a b 1 1 1 1 1",
	} {
		words := strings.Fields(line)
		fmt.Fprintf(&records, "%s\n%s RRSIG %s 13 2 5 20300101000000 20200101000000 1 test. AAAA\n", line, words[0], words[1])
	}
	s := serve(t, records.String()+"sub NS ns.example.", "file db test")
	// Each record is given by its owner and type, and a + if its signature follows.
	for question, want := range map[string]string{
		"A a.test":        "a.A+ NS+",
		"TXT a.test":      "SOA+ a.NSEC+",
		"A b.test":        "SOA+ a.NSEC+ NSEC+",
		"A e.test":        "SOA+ *.c.NSEC+",
		"A y.e.test":      "SOA+ x.e.NSEC+ *.c.NSEC+",
		"A z.w.test":      "z.w.A+ NS+ m.w.NSEC+",
		"TXT z.w.test":    "SOA+ m.w.NSEC+ *.w.NSEC+",
		"A z.c.test":      "z.c.CNAME+ a.A+ NS+ *.c.NSEC+",
		"A deep.sub.test": "sub.NS sub.DS+",
	} {
		reply, got := s.Ask(question, plugintest.EDNS(4096, true)), ""
		for _, rr := range append(reply.Answer, reply.Ns...) {
			record := " " + strings.TrimSuffix(rr.Header().Name, "test.")
			if signature, ok := rr.(*dns.RRSIG); !ok {
				got += record + dns.Type(rr.Header().Rrtype).String()
			} else if strings.HasSuffix(got, record+dns.Type(signature.TypeCovered).String()) {
				got += "+"
			}
		}
		if got != " "+want {
			t.Errorf("%s: got%s, want %s", question, got, want)
		}
		if plain := s.Ask(question).String(); strings.Contains(plain, "RRSIG") || strings.Contains(plain, "NSEC") {
			t.Errorf("%s without DO: %s", question, plain)
		}
	}
}

func TestWildcardMetadata(t *testing.T) {
	t.Chdir(t.TempDir())
	zonetest.Write(t, "db", zonetest.Text(1, "*.apps A 192.0.2.1"))
	var got string
	reader := plugin.Directive{Name: "reader", Parse: func(*plugin.Setup) plugin.Builder {
		return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
			return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
				defer func() { got, _ = q.Metadata("zone/wildcard") }()
				return next.Serve(q)
			}), nil
		}
	}}
	s := plugintest.New(t, ". {\nmetadata\nreader\nfile db test\n}", metadata.Directive(), reader, file.Directive())
	if s.Ask("A a.apps.test"); got != "*.apps.test." {
		t.Errorf("zone/wildcard is %q", got)
	}
	s.Expect("A a.example", "REFUSED")
}

func TestReload(t *testing.T) {
	s := serve(t, "a TXT one", "file db test {\nreload 1ms\n}\nfile db mtime {\nreload 1ms\nreload_by_mtime\n}\nfile late late {\nreload 1ms\n}")
	holds := func(zone, text string) bool { return strings.HasSuffix(s.Ask("TXT a."+zone).String(), `"`+text+`"`) }
	change := func(path, text, logged, zone, want string) {
		t.Helper()
		zonetest.Write(t, path, text)
		plugintest.Eventually(t, logged, func() bool { return strings.Contains(s.Log(), logged) && holds(zone, want) })
	}
	change("db", zonetest.Text(1, "a TXT two"), "db has changed, but is not loaded until its serial, 1, changes too", "test", "one")
	plugintest.Eventually(t, "the serial is not needed", func() bool { return holds("mtime", "two") })
	change("db", zonetest.Text(2, "a TXT three"), "Loaded zone test. with serial 2", "test", "three")
	change("db", zonetest.Text(3, "a A bad"), `Zone test. stays as it was: db:3: bad A A: "bad"`, "test", "three")
	change("db", zonetest.Text(4, "$INCLUDE more"), "failed to open `more'", "test", "three")
	change("more", "a TXT four", "Loaded zone test. with serial 4", "test", "four")
	s.Expect("TXT a.late", "SERVFAIL")
	change("late", zonetest.Text(1, "a TXT five"), "Loaded zone late.", "late", "five")
}

func TestProblems(t *testing.T) {
	t.Chdir(t.TempDir())
	zonetest.Write(t, "db", zonetest.Text(1, ""))
	zonetest.Write(t, "empty", "")
	for name, c := range map[string]struct{ lines, want string }{
		"no file":          {"file", "Corefile:2: file: the zone file is missing"},
		"wrong file":       {"file empty", "Corefile:2: file: empty has no SOA record"},
		"missing for now":  {"file absent", "warning: Corefile:2: file: open absent: no such file or directory; queries for its zone get SERVFAIL until it can be read"},
		"missing for good": {"file absent {\nreload 0\n}", "Corefile:2: file: open absent: no such file or directory"},
		"upstream":         {"file db {\nupstream 192.0.2.1\n}", "warning: Corefile:3: file: upstream: the targets of aliases are always resolved through the server itself; delete the line"},
	} {
		if got := plugintest.Problems(". {\n"+c.lines+"\n}", file.Directive()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
