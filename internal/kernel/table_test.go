//go:build linux

package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
)

func TestWhatIsTaken(t *testing.T) {
	for _, c := range []struct {
		name, asked, to string
		want            bool
	}{
		{"an address", "records-1.test", server4, true},
		{"a denial over IPv6", "missing.test", server6, true},
		{"the longest name", strings.Repeat("a.", 127), server6, true},
		{"as many TTLs as a header lists", "records-12.ageing.test", server4, true},
		{"more of them", "records-13.ageing.test", server4, false},
		{"more that stand still", "records-20.test", server4, true},
		{"as many dependencies as a header lists", "signals-8.signals-8.test", server4, true},
		{"more dependencies", "signals-9.test", server4, false},
		{"an answer for one client", "personal.test", server4, false},
		{"an answer for some clients", "conditional.test", server4, false},
		{"a logged answer", "logged.test", server4, false},
		{"an address that the host lacks", "test", "10.0.0.255:53", false},
		{"a port that is not served", "test", "10.0.0.1:54", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, to := newWorld(t), netip.MustParseAddrPort(c.to)
			w.askAt(to, query(c.asked), clock.Now())
			w.askAt(to, query(c.asked), clock.Now())
			if got := w.held(to, query(c.asked)) != nil; got != c.want {
				t.Errorf("held: %t", got)
			}
		})
	}
}

func TestRepliesOverTCPAreNotTaken(t *testing.T) {
	w, to := newWorld(t), netip.MustParseAddrPort(server4)
	w.responder.Respond(nil, w.service, query("test"), &pipeline.Client{Remote: to, Local: to, Transport: pipeline.TCP}, clock.Now())
	if w.holds("test") {
		t.Error("it was taken")
	}
}

func TestWhatEndsARecord(t *testing.T) {
	for name, end := range map[string]func(w *world){
		"its first signal": func(w *world) { w.signals[0].Fire() },
		"its last signal":  func(w *world) { w.signals[2].Fire() },
		"a reload":         (*world).reload,
		"a lost address":   func(w *world) { w.setAddresses(nil) },
		"its deadline":     func(w *world) { w.epoch += uint64(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			const asked = "signals-3.lasts-3600.test"
			w := newWorld(t)
			w.ask(asked)
			if w.signals[3].Fire(); !w.use(asked) {
				t.Fatal("another signal ended it")
			}
			if end(w); w.holds(asked) {
				t.Fatal("it is still there")
			}
			if w.Settle(); w.counted.replies != 2 || w.store.entries != 0 {
				t.Errorf("%d replies were counted, and %d entries remain", w.counted.replies, w.store.entries)
			}
		})
	}
}

func TestAnOfferThatAChangeOvertakesIsRefused(t *testing.T) {
	for name, overtake := range map[string]func(w *world){"a signal": func(w *world) { w.signals[0].Fire() }, "a reload": (*world).reload} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.ask("signals-1.test")
			w.respond(netip.MustParseAddrPort(server4), query("signals-1.test"), clock.Now())
			overtake(w)
			if w.responder.Settle(); w.holds("signals-1.test") {
				t.Error("the old reply came back")
			}
			if w.ask("signals-1.test"); !w.holds("signals-1.test") {
				t.Error("the new reply was not taken")
			}
		})
	}
}

func TestAScanEvictsNothing(t *testing.T) {
	w := newWorld(t)
	for i := range 50 {
		w.ask(fmt.Sprint("kept", i))
	}
	before := w.store.entries
	for i := range 5000 {
		w.ask(fmt.Sprint("once", i))
	}
	kept := 0
	for i := range 50 {
		if w.holds(fmt.Sprint("kept", i)) {
			kept++
		}
	}
	if kept != before || w.store.entries < len(w.store.notes)*9/10 {
		t.Errorf("%d of %d remain, among %d entries", kept, before, w.store.entries)
	}
}

// Which keys collide depends on the hash's secret, so this counts over several.
func TestPopularQueriesWinAndKeepTheirPlace(t *testing.T) {
	const seeds, popular, rounds = 8, 40, 100
	var hits, evictions uint64
	for seed := range uint64(seeds) {
		w := seededWorld(t, seed)
		for i := range 1000 {
			w.ask(fmt.Sprint("once", i))
		}
		for round := range rounds {
			for i := range popular {
				if w.use(fmt.Sprint("popular", i)) {
					hits++
				}
				w.use(fmt.Sprint("twice", round, "-", i))
				w.use(fmt.Sprint("twice", round, "-", i))
			}
		}
		evictions += w.store.evictions.Value()
	}
	const asked = seeds * popular * rounds
	if hits < asked*9/10 || evictions < asked/2 {
		t.Errorf("%d hits of %d, with %d evictions", hits, asked, evictions)
	}
}

func TestRecordsAndCountsSurviveChurn(t *testing.T) {
	w, random, replies := newWorld(t), rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
	var want tally
	for step := range 30_000 {
		n := random.IntN(1 + random.IntN(600))
		name := fmt.Sprintf("records-%d.signals-%d.n%d.", n%26, n%4, n)
		if replies[name] == nil {
			replies[name] = w.ask(name)
		} else {
			w.use(name)
		}
		want.Observe(&pipeline.Exchange{Reply: replies[name], Times: 1})
		want.queryBytes += uint64(len(query(name)))
		if step%500 != 0 {
			continue
		}
		for name, reply := range replies {
			if n := w.held(netip.MustParseAddrPort(server4), query(name)); n != nil {
				place := w.store.cells[n.cell].Load() & placeMask * word
				if _, q, r := record(w.store.ring[place:]).contents(); !bytes.Equal(q[2:], query(name)[2:]) || !bytes.Equal(r[2:], reply[2:]) {
					t.Fatalf("step %d: the record of %s holds %x and %x", step, name, q, r)
				}
			}
		}
		w.signals[random.IntN(4)].Fire()
	}
	if w.Settle(); w.counted != want || w.hits.Value() < 5000 || w.store.head < 20*w.store.ringSize {
		t.Errorf("counted %+v, want %+v, with %d hits and %d bytes written", w.counted, want, w.hits.Value(), w.store.head)
	}
}

func TestTheLeaseIsRenewedOnlyWhileQueriesCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		leased := func() bool { return w.store.control.lease.Load() > w.kernelTime(clock.Now()) }
		w.resting = true
		for range 2 {
			w.ask("test")
			for range 10 {
				w.store.control.answered.Store(1)
				if time.Sleep(Lease / 2); !leased() {
					t.Fatal("the lease ran out while the program was answering")
				}
			}
			time.Sleep(2 * Lease)
			if synctest.Wait(); leased() || !w.resting {
				t.Fatal("the heart beats for nobody")
			}
		}
	})
}

func TestOffersDoNotAllocate(t *testing.T) {
	w, to, packet := newWorld(t), netip.MustParseAddrPort(server4), query("records-1.signals-2.test")
	client, out := &pipeline.Client{Remote: to, Local: to}, make([]byte, 0, 512)
	allocations := testing.AllocsPerRun(100, func() {
		w.store.sweep(func(*note) bool { return true })
		for range 2 {
			w.responder.Respond(out, w.service, packet, client, clock.Now())
			w.responder.Settle()
		}
	})
	if allocations != 0 || w.held(to, packet) == nil {
		t.Errorf("%v allocations, or nothing was taken", allocations)
	}
}

func TestTheLayoutKeepsToItsBytes(t *testing.T) {
	for _, bytes := range []int{1 << 20, 5 << 20, 16 << 20, 1 << 30} {
		l := newLayout(bytes)
		own := l.records*int(unsafe.Sizeof(note{})+4+keptPerRecord) + l.buckets*ways*4
		if total := l.size + int(unsafe.Sizeof(versions{})) + own; total > bytes || l.ringSize/word > placeMask || l.ring%word != 0 {
			t.Errorf("%d bytes gave %+v, which takes %d", bytes, l, total)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, pattern := range []string{"", "cali[", `eth\`} {
		_, err := Open(Options{Interfaces: []string{"eth0", pattern}})
		want := fmt.Sprintf("%q is neither an interface's name nor a pattern such as cali*", pattern)
		if u, ok := errors.AsType[*Unavailable](err); !ok || u.Reason != BadPattern || u.Error() != want {
			t.Errorf("%q: %v", pattern, err)
		}
	}
}
