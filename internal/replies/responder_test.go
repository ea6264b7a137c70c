package replies_test

import (
	"io"
	"iter"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/demo"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/wire"
)

const busyCorefile = `. {
	errors
	log . {
		class error
	}
	prometheus
	acl {
		block net 192.0.2.0/24
	}
	rewrite name suffix .old.test .shop.svc.cluster.local
	template IN TXT say.test {
		answer "{{ .Name }} 9 IN TXT {{ .Name }}"
	}
	kubernetes cluster.local in-addr.arpa {
		pods insecure
	}
	cache 30 {
		prefetch 10
	}
	loadbalance
	outside
}`

type noSink struct{ t testing.TB }

func (s noSink) Send([]byte, *pipeline.Client, *task.Turn) { s.t.Error("a reply came late") }
func (s noSink) Stream(iter.Seq[[]byte])                   { s.t.Error("a reply came as a stream") }

// responder returns a function that answers a packet as a listener would, and the server's metrics.
func responder(t testing.TB) (func(packet []byte) []byte, *metrics.Registry) {
	objects := writeFile(t, string(demo.Cluster))
	loader := directives.Loader(corefile.System{}, 53)
	loader.Directives = append(loader.Directives, plugintest.Stub("outside", outside))
	config, report := loader.Load("Corefile", busyCorefile)
	host := &plugin.Host{Log: logging.NewOutput(io.Discard).Logger(), Metrics: metrics.NewRegistry(), Budget: budget.For(0), Objects: objects}
	instance, err := config.Build(host, pipeline.HandlerFunc((*pipeline.Query).Refuse))
	if report.Failed() || err != nil {
		t.Fatal(report.Err(), err)
	}
	t.Cleanup(instance.End)
	var (
		r       = replies.NewEngine(host.Log, host.Metrics, 10).NewResponder(noSink{t})
		service = &replies.Service{Router: instance.Servers[0].Router, Table: replies.NewTable(16 << 20)}
		client  = plugintest.NewQuery("A .").Client
		out     []byte
	)
	return func(packet []byte) []byte {
		out = r.Respond(out[:0], service, packet, &client, clock.Now())
		r.Settle()
		return out
	}, host.Metrics
}

func packetFor(t testing.TB, question string, options ...plugintest.Option) []byte {
	packet, err := plugintest.NewQuery(question, options...).Pack()
	if err != nil {
		t.Fatal(err)
	}
	return packet
}

var typical = []string{
	"A web.shop.svc.cluster.local", "A pg.data.svc.cluster.local", "AAAA www.example.com.shop.svc.cluster.local",
	"SRV _sql._tcp.pg.data.svc.cluster.local", "A web.old.test", "A www.example.com", "A gone.test", "TXT say.test",
}

func TestAHitAllocatesNothing(t *testing.T) {
	respond, _ := responder(t)
	for _, question := range typical {
		packet := packetFor(t, question, plugintest.EDNS(1232, false, &dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: "0102030405060708"}))
		respond(packet)
		respond(packet)
		if allocations := testing.AllocsPerRun(100, func() { respond(packet) }); allocations > 0 {
			t.Errorf("%s: %v allocations", question, allocations)
		}
	}
}

func FuzzRespond(f *testing.F) {
	for _, question := range typical {
		f.Add(packetFor(f, question))
		f.Add(packetFor(f, question, plugintest.EDNS(512, true, &dns.EDNS0_NSID{Code: dns.EDNS0NSID})))
	}
	respond, registry := responder(f)
	panics := registry.Counters("coredns_panics_total", "Queries that ended in a panic.").With()
	f.Fuzz(func(t *testing.T, packet []byte) {
		reply, m := respond(packet), new(dns.Msg)
		if isQuery := len(packet) >= wire.HeaderSize && wire.Flags(packet)&wire.FlagQR == 0; isQuery != (len(reply) > 0) {
			t.Fatalf("got %x", reply)
		}
		if err := m.Unpack(reply); len(reply) > 0 && (err != nil || !wire.Answers(reply, packet)) || panics.Value() > 0 {
			t.Fatalf("got %x (%v) after %d panics", reply, err, panics.Value())
		}
	})
}

func BenchmarkHit(b *testing.B) {
	respond, _ := responder(b)
	packet := packetFor(b, typical[0])
	for b.Loop() {
		respond(packet)
	}
}

func BenchmarkNewName(b *testing.B) {
	for _, suffix := range []string{"shop.svc.cluster.local", "shop.pod.cluster.local"} {
		b.Run(suffix, func(b *testing.B) {
			respond, _ := responder(b)
			packet := packetFor(b, "A 00000000."+suffix)
			for n := 0; b.Loop(); n++ {
				for digit := range 8 {
					packet[wire.HeaderSize+1+digit] = 'a' + byte(n>>(4*digit)&15)
				}
				respond(packet)
			}
		})
	}
}

func TestAnAnswerThatRacedWithAChangeIsNotReplayed(t *testing.T) {
	var changed change.Signal
	s := plugintest.New(t, ". {\nracing\n}", plugintest.Stub("racing", func(q *pipeline.Query) *pipeline.Answer {
		q.Reuse.DependOn(&changed)
		if q.Name == "raced.test." {
			changed.Fire()
		}
		return q.Authoritative("racing", dns.RcodeSuccess)
	}))
	if s.Expect("A raced.test", "NOERROR aa").Replayed || !s.Expect("A calm.test", "NOERROR aa").Replayed {
		t.Error("replays do not follow the signal")
	}
}

func TestAFaultCostsOneQuery(t *testing.T) {
	s := plugintest.New(t, ". {\nfaulty\n}", plugintest.Stub("faulty", func(q *pipeline.Query) *pipeline.Answer {
		a := q.Authoritative("faulty", dns.RcodeSuccess)
		switch q.Name {
		case "panic.test.":
			panic("a bug")
		case "late-panic.test.":
			q.Await(make(chan struct{}), 1)
			panic("a bug")
		case "unpackable.test.":
			a.Answer = []dns.RR{&dns.CNAME{Hdr: pipeline.Header(q.Name, dns.TypeCNAME, 5), Target: "no final dot"}}
		case "condition.test.":
			q.Reuse.While(func(*pipeline.Client) bool { panic("a bug") })
		case "loop.test.":
			return q.Lookup(q.Name, q.Type)
		}
		return a
	}))
	for _, name := range []string{"panic", "late-panic", "unpackable", "loop"} {
		s.Expect("A "+name+".test", "SERVFAIL")
		s.Expect("A sound.test", "NOERROR aa")
	}
	s.Ask("A condition.test")
	s.Ask("A condition.test")
	s.Expect("A sound.test", "NOERROR aa")
	if panics := s.Metric("coredns_panics_total"); panics != 5 || !strings.Contains(s.Log(), "panic in the query for panic.test.: a bug") {
		t.Errorf("%v panics; logged %s", panics, s.Log())
	}
}
