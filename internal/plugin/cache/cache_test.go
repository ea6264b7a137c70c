package cache_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/cache"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/upstream/upstreamtest"
)

const soa = "300 SOA ns. h. 1 2 3 4 100"

// world is what lies behind the cache.
type world struct {
	*plugintest.Server
	says   upstreamtest.Behaviour // Nil while no upstream answers.
	before func(q *pipeline.Query, a *pipeline.Answer)
	asked  int
}

func start(t *testing.T, text string) *world {
	w := &world{says: address("192.0.2.1")}
	w.Server = plugintest.New(t, ". {\n"+text+"\nworld\n}", cache.Directive(), plugintest.Stub("world", func(q *pipeline.Query) *pipeline.Answer {
		if w.asked++; w.says == nil {
			return q.Fail(dns.RcodeServerFailure, errors.New("no upstream answers"))
		}
		a := q.Answer("world")
		if a.Msg = *w.says(new(dns.Msg).SetQuestion(q.Name, q.Type), "udp"); w.before != nil {
			w.before(q, a)
		}
		return a
	}))
	w.Freeze()
	return w
}

func address(ip string) upstreamtest.Behaviour {
	return upstreamtest.Says(dns.RcodeSuccess, "300 A "+ip)
}

// at asks for a.test so many seconds after the start, and says what came back: "192.0.2.1 30", or the response code.
func (w *world) at(seconds int) string {
	w.Ahead = time.Duration(seconds) * time.Second
	reply := w.Ask("A a.test")
	if len(reply.Answer) == 0 {
		return dns.RcodeToString[reply.Rcode]
	}
	return fmt.Sprint(reply.Answer[0].(*dns.A).A, " ", reply.Answer[0].Header().Ttl)
}

func TestOverTime(t *testing.T) {
	var (
		first, moved = address("192.0.2.1"), address("192.0.2.2")
		gone, broken = upstreamtest.Says(dns.RcodeNameError, soa), upstreamtest.Says(dns.RcodeServerFailure)
	)
	type step struct {
		second int
		says   upstreamtest.Behaviour
		want   string
	}
	for _, c := range []struct {
		name, corefile string
		steps          []step
	}{
		{"counts down, in replays too", "cache 30", []step{
			{0, first, "192.0.2.1 30"}, {1, moved, "192.0.2.1 29"}, {20, moved, "192.0.2.1 10"}, {29, moved, "192.0.2.1 1"}, {30, moved, "192.0.2.2 30"}}},
		{"keepttl", "cache 30 {\nkeepttl\n}", []step{{0, first, "192.0.2.1 30"}, {9, moved, "192.0.2.1 30"}, {29, moved, "192.0.2.1 30"}, {30, moved, "192.0.2.2 30"}}},
		{"least TTL", "cache {\nsuccess 1024 900 600\n}", []step{{0, first, "192.0.2.1 600"}, {500, moved, "192.0.2.1 100"}}},
		{"disabled", "cache 30 {\ndisable success test\n}", []step{{0, first, "192.0.2.1 30"}, {1, moved, "192.0.2.2 30"}}},
		{"other zone", "cache 30 other", []step{{0, first, "192.0.2.1 300"}, {1, moved, "192.0.2.2 300"}}},
		{"denial", "cache 30", []step{{0, gone, "NXDOMAIN"}, {29, first, "NXDOMAIN"}, {30, first, "192.0.2.1 30"}}},
		{"denial without an SOA", "cache 30", []step{{0, upstreamtest.Says(dns.RcodeNameError), "NXDOMAIN"}, {1, first, "192.0.2.1 30"}}},
		{"SERVFAIL", "cache 30", []step{{0, broken, "SERVFAIL"}, {4, first, "SERVFAIL"}, {5, first, "192.0.2.1 30"}}},
		{"silence is not remembered", "cache 30", []step{{0, nil, "SERVFAIL"}, {1, first, "192.0.2.1 30"}}},
		{"an outage is bridged to the record's own TTL", "cache 30", []step{
			{0, first, "192.0.2.1 30"}, {40, nil, "192.0.2.1 30"}, {295, nil, "192.0.2.1 5"}, {300, nil, "SERVFAIL"}}},
		{"and a denial's to its SOA's", "cache 30", []step{{0, gone, "NXDOMAIN"}, {99, nil, "NXDOMAIN"}, {100, nil, "SERVFAIL"}}},
		{"SERVFAIL is an answer", "cache 30", []step{{0, first, "192.0.2.1 30"}, {40, broken, "SERVFAIL"}}},
		{"an outage revives no deleted name", "cache 30 {\ndisable denial\n}", []step{{0, first, "192.0.2.1 30"}, {40, gone, "NXDOMAIN"}, {80, nil, "SERVFAIL"}}},
		{"serve_stale decides instead", "cache 30 {\nserve_stale 10s\n}", []step{{0, first, "192.0.2.1 30"}, {39, nil, "192.0.2.1 0"}, {40, nil, "SERVFAIL"}}},
		{"immediate", "cache 30 {\nserve_stale 1h immediate 7s\n}", []step{
			{0, first, "192.0.2.1 30"}, {40, broken, "192.0.2.1 7"}, {41, gone, "192.0.2.1 7"}, {42, first, "NXDOMAIN"}}},
		{"verify", "cache 30 {\nserve_stale 1h verify\n}", []step{{0, first, "192.0.2.1 30"}, {40, broken, "192.0.2.1 0"}, {41, moved, "192.0.2.2 30"}}},
		{"verify with a timeout", "cache 30 {\nserve_stale 1h verify 1m\n}", []step{{0, first, "192.0.2.1 30"}, {40, nil, "192.0.2.1 0"}, {41, moved, "192.0.2.2 30"}}},
		{"recheck", "cache 30 {\nserve_stale 1h verify 0 7s 20s\n}", []step{
			{0, first, "192.0.2.1 30"}, {40, nil, "192.0.2.1 7"}, {50, moved, "192.0.2.1 7"}, {61, moved, "192.0.2.2 30"}}},
		{"prefer_positive", "cache 30 {\nserve_stale 1m verify\nserve_stale_policy prefer_positive\n}", []step{
			{0, first, "192.0.2.1 30"}, {40, gone, "192.0.2.1 0"}, {50, upstreamtest.Says(dns.RcodeSuccess), "192.0.2.1 0"}, {95, gone, "NXDOMAIN"}}},
		{"replays make an entry popular", "cache 100 {\nprefetch 4 5m 50%\nkeepttl\n}", []step{
			{0, first, "192.0.2.1 100"}, {1, moved, "192.0.2.1 100"}, {2, moved, "192.0.2.1 100"}, {3, moved, "192.0.2.1 100"},
			{60, moved, "192.0.2.1 100"}, {61, moved, "192.0.2.2 100"}}},
		{"a rare one is not prefetched", "cache 100 {\nprefetch 4 5m 50%\n}", []step{{0, first, "192.0.2.1 100"}, {60, moved, "192.0.2.1 40"}, {61, moved, "192.0.2.1 39"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := start(t, c.corefile)
			for _, s := range c.steps {
				w.says = s.says
				if got := w.at(s.second); got != s.want {
					t.Fatalf("at %d s: got %s, want %s", s.second, got, s.want)
				}
			}
		})
	}
}

func TestRepeatableAnswersPassThroughAndCountAsHits(t *testing.T) {
	w := start(t, "cache 30")
	var changed change.Signal
	w.before = func(q *pipeline.Query, a *pipeline.Answer) {
		q.Reuse.DependOn(&changed)
		a.Repeatable = true
	}
	w.at(0)
	if got := w.at(1000); got != "192.0.2.1 30" || w.asked != 1 {
		t.Errorf("got %s after %d queries", got, w.asked)
	}
	w.says = address("192.0.2.2")
	if changed.Fire(); w.at(1001) != "192.0.2.2 30" {
		t.Error("a change stayed hidden")
	}
	if hits, misses, entries := w.Metric("coredns_cache_hits_total"), w.Metric("coredns_cache_misses_total"), w.Metric("coredns_cache_entries"); hits != 1 || misses != 2 || entries != 0 {
		t.Errorf("%v hits, %v misses, %v entries", hits, misses, entries)
	}
}

func TestAStoredAnswerEndsWithWhatItDependsOn(t *testing.T) {
	w := start(t, "cache 30")
	var changed change.Signal
	w.before = func(q *pipeline.Query, _ *pipeline.Answer) { q.Reuse.DependOn(&changed) }
	for range 3 {
		w.at(0)
	}
	w.says = address("192.0.2.2")
	if changed.Fire(); w.asked != 1 || w.at(1) != "192.0.2.2 30" {
		t.Errorf("the change stayed hidden, or %d queries went on", w.asked)
	}
}

func TestWhatIsKeptApart(t *testing.T) {
	subnet := func(text string) plugintest.Option {
		return plugintest.EDNS(1232, false, &dns.EDNS0_LOCAL{Code: 65001, Data: []byte(text)})
	}
	w := start(t, "cache 30")
	for i, option := range []plugintest.Option{
		plugintest.TCP, plugintest.EDNS(1232, true), func(q *plugintest.Query) { q.CheckingDisabled = true }, subnet("a"), subnet("b"),
	} {
		w.Ask("A a.test", option)
		if w.Ask("A A.TEST", option, plugintest.From("10.0.0.7")); w.asked != i+1 {
			t.Errorf("variant %d: %d queries went on", i, w.asked)
		}
	}
	w.before, w.asked = func(q *pipeline.Query, _ *pipeline.Answer) { q.Client() }, 0
	if w.Expect("A b.test", "NOERROR ra; an b.test. 30 IN A 192.0.2.1"); w.asked != 2 {
		t.Error("an answer for one client was kept")
	}
}

func TestOnlyAFullAnswerIsKeptFromAQueryWithoutRD(t *testing.T) {
	w := start(t, "cache 30")
	w.says = upstreamtest.Says(dns.RcodeSuccess)
	w.Ask("A a.test", func(q *plugintest.Query) { q.RecursionDesired = false })
	if w.says = address("192.0.2.1"); w.at(1) != "192.0.2.1 30" {
		t.Error("an answer for which the upstream had not looked was kept")
	}
}

func TestReplaysDoNotKeepLargeEntriesAlive(t *testing.T) {
	w := start(t, "cache {\nsuccess 1024\n}")
	w.says = upstreamtest.Says(dns.RcodeSuccess, "300 TXT "+strings.Repeat(strings.Repeat("x", 250)+" ", 64))
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	var before uint64
	for i := range 2200 {
		if i == 1100 {
			before = heap()
		}
		w.Ask(fmt.Sprintf("TXT %d.test", i))
		w.Ask(fmt.Sprintf("TXT %d.test", i))
	}
	if after := heap(); after > before+4<<20 {
		t.Errorf("with the cache full, the heap grew by %d MiB", (after-before)>>20)
	}
}

func TestADIsForThoseWhoAsk(t *testing.T) {
	w := start(t, "cache 30")
	w.before = func(q *pipeline.Query, a *pipeline.Answer) { a.AuthenticatedData = q.AuthenticatedData }
	if w.Ask("A a.test").AuthenticatedData || !w.Ask("A a.test", func(q *plugintest.Query) { q.AuthenticatedData = true }).AuthenticatedData || w.asked != 1 {
		t.Error("AD does not follow the query")
	}
}

func TestCapacity(t *testing.T) {
	w := start(t, "cache {\nsuccess 1024\n}")
	for i := range 1500 {
		w.Ask(fmt.Sprintf("A %d.test", i))
	}
	if entries, evictions := w.Metric("coredns_cache_entries"), w.Metric("coredns_cache_evictions_total", "type=success"); entries != 1024 || evictions != 476 {
		t.Errorf("%v entries and %v evictions", entries, evictions)
	}
}

func TestProblems(t *testing.T) {
	for text, want := range map[string]string{
		"cache 0":                      "the TTL must be a whole number, 1 or more",
		"cache 30s":                    `warning: Corefile:2: cache: "30s" is read as a zone`,
		"cache {\nprefetch 1 1m 5%\n}": "from 10% to 90%",
		"cache {\nservfail 6m\n}":      "5m at most",
		"cache {\nserve_stale 1h immediate 1500ms\n}":    "a whole number of seconds",
		"cache {\nserve_stale_policy prefer_positive\n}": "needs serve_stale",
		"cache {\ndisable all\n}":                        `the cache cannot be "all"`,
	} {
		if got := plugintest.Problems(". {\n"+text+"\n}", cache.Directive()); !strings.Contains(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}
