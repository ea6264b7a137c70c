//go:build linux

package kernel

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
)

const (
	server4, server6 = "10.0.0.1:53", "[fd00::1]:53"
	smallTable       = 430 << 10 // About 200 records.
)

// world is a Table behind a real reply table, and a pipeline whose answers the name asked for chooses.
type world struct {
	*Table
	responder *replies.Responder
	service   *replies.Service
	signals   [maxDependencies + 1]change.Signal
	counted   tally
	told      tally // By the observers that a name asks for.
	items     []weak.Pointer[cached]
	began     clock.Instant
}

// tally adds up what observers hear.
type tally struct{ replies, queryBytes, replyBytes uint64 }

func (t *tally) Observe(e *pipeline.Exchange) {
	t.replies += e.Times
	t.queryBytes += e.Times * uint64(len(e.Request.Packet))
	t.replyBytes += e.Times * uint64(len(e.Reply))
}

func (*tally) CountsOnly() {}

// cached stands for an answer in a cache.
type cached struct {
	*tally
	_ [400]byte
}

func (*cached) Retains() int { return 400 }

// witness must see each query, as a log does.
type witness struct{}

func (witness) Observe(*pipeline.Exchange) {}

// newWorld has ordinary memory, and no program.
func newWorld(tb testing.TB) *world { return seededWorld(tb, 1) }

func seededHasher(seed uint64) *hasher { return newHasher(rand.New(rand.NewPCG(seed, 0)).Uint64) }

func seededWorld(tb testing.TB, seed uint64) *world {
	l := newLayout(smallTable)
	return worldOn(tb, newStore(l, make([]byte, l.size), new(versions)), seededHasher(seed))
}

func worldOn(tb testing.TB, s *store, h *hasher) *world {
	registry := metrics.NewRegistry()
	w := &world{Table: newTable(s, h, registry), began: clock.Now()}
	engine := replies.NewEngine(logging.NewOutput(io.Discard).Logger(), registry, 1)
	engine.Mirror, w.responder = w.Table, engine.NewResponder(nil)
	tb.Cleanup(func() {
		w.responder.Close()
		engine.Close()
	})
	w.setAddresses(map[netip.Addr]bool{netip.MustParseAddrPort(server4).Addr(): true, netip.MustParseAddrPort(server6).Addr(): true})
	w.reload()
	return w
}

func (w *world) reload() {
	w.service = &replies.Service{Router: pipeline.NewRouter(&pipeline.Site{Handler: w}), Table: replies.NewTable(1 << 20)}
	w.Table.Serve(map[uint16][]*replies.Service{53: {w.service}})
}

// Serve obeys labels such as "records-3".
func (w *world) Serve(q *pipeline.Query) *pipeline.Answer {
	a := q.Authoritative("world", dns.RcodeSuccess)
	q.Observe(&w.counted)
	for label := range strings.SplitSeq(q.Name, ".") {
		var n int
		kind, number, _ := strings.Cut(label, "-")
		_, _ = fmt.Sscan(number, &n)
		switch kind {
		case "records":
			for i := range min(n, 200) {
				a.Answer = append(a.Answer, pipeline.AddressRecord(q.Name, uint32(30*i), netip.AddrFrom4([4]byte{192, 0, 2, byte(i)})))
			}
		case "missing":
			a.Rcode, a.Ns = dns.RcodeNameError, []dns.RR{&dns.SOA{Hdr: pipeline.Header("test.", dns.TypeSOA, 30), Ns: "ns.test.", Mbox: "h.test."}}
		case "ageing":
			a.AgesFrom = w.began
		case "signals":
			for i := range min(n, len(w.signals)) {
				q.Reuse.DependOn(&w.signals[i])
			}
		case "lasts":
			q.Reuse.Until(q.Now.Add(time.Duration(n) * time.Second))
		case "personal":
			q.Client()
		case "conditional":
			q.Reuse.While(func(*pipeline.Client) bool { return true })
		case "cached":
			item := &cached{tally: &w.told}
			q.Observe(item)
			w.items = append(w.items, weak.Make(item))
		case "counted":
			for range n {
				q.Observe(&w.told)
			}
		case "logged":
			q.Observe(witness{})
		}
	}
	return a
}

func query(name string) []byte {
	m := new(dns.Msg).SetQuestion(dns.Fqdn(name), dns.TypeA)
	m.Id = 1
	packet, err := m.Pack()
	if err != nil {
		panic(err)
	}
	return packet
}

// respond is the socket path, with its offer still to come.
func (w *world) respond(to netip.AddrPort, packet []byte, now clock.Instant) []byte {
	return w.responder.Respond(nil, w.service, packet, &pipeline.Client{Remote: netip.AddrPortFrom(to.Addr().Next(), 4000), Local: to}, now)
}

func (w *world) askAt(to netip.AddrPort, packet []byte, now clock.Instant) []byte {
	defer w.responder.Settle()
	return w.respond(to, packet, now)
}

func (w *world) ask(name string) []byte {
	return w.askAt(netip.MustParseAddrPort(server4), query(name), clock.Now())
}

// held returns the note of a record that the program would answer from, or nil.
func (w *world) held(to netip.AddrPort, packet []byte) *note {
	if h := w.hasher.sum(appendKey(nil, to, packet)); w.store.has(h, w.kernelTime(clock.Now())) {
		return w.store.find(h)
	}
	return nil
}

func (w *world) holds(name string) bool {
	return w.held(netip.MustParseAddrPort(server4), query(name)) != nil
}

// use counts a hit as the program would, or else asks the socket path.
func (w *world) use(name string) (hit bool) {
	n := w.held(netip.MustParseAddrPort(server4), query(name))
	if n == nil {
		w.ask(name)
		return false
	}
	w.store.hits[n.cell].Add(1)
	return true
}
