//go:build linux && e2e

package kernel

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/clock"
)

const tcxRedirect = 7

// running is a world with the real program. That is attached to nothing, and sees only the frames that a test gives it.
type running struct {
	*world
	program *ebpf.Program
}

func start(tb testing.TB, bytes int) running {
	l, h := newLayout(bytes), seededHasher(1)
	loaded, err := loadProgram(l, h)
	if err != nil {
		tb.Fatal(explain(err), err)
	}
	tb.Cleanup(loaded.close)
	fd, _ := unix.Dup(int(loaded.program)) // The next line reports a failure.
	program, err := ebpf.NewProgramFromFD(fd)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = program.Close() })
	r := running{worldOn(tb, newStore(l, loaded.table, loaded.versions), h), program}
	r.store.control.mtu.Store(1500)
	r.store.control.lease.Store(r.kernelTime(clock.Never))
	return r
}

// run returns the reply's frame, or nil for a query that was passed on untouched.
func (r running) run(tb testing.TB, frame []byte, context any) []byte {
	options := &ebpf.RunOptions{Data: frame, DataOut: make([]byte, 2048), Context: context}
	verdict, err := r.program.Run(options)
	switch {
	case err != nil:
		tb.Errorf("running %x: %v", frame, err)
	case verdict == tcxRedirect:
		return options.DataOut
	case int32(verdict) != tcxNext || !bytes.Equal(options.DataOut, frame):
		tb.Errorf("verdict %d, and %x became %x", int32(verdict), frame, options.DataOut)
	}
	return nil
}

func queryTo(server string, payload []byte) datagram {
	to := netip.MustParseAddrPort(server)
	return datagram{[6]byte{2, 1, 2, 3, 4, 5}, [6]byte{6, 7, 8, 9, 10, 11}, netip.AddrPortFrom(to.Addr().Next(), 4000), to, complete, payload}
}

func (r running) learn(d datagram) []byte { return r.askAt(d.to, d.payload, clock.Now()) }

func randomQuery(random *rand.Rand) datagram {
	var name string
	for range 1 + random.IntN(3) {
		name += []string{
			"missing.", "ageing.", "MiXed.", "signals-8.", "lasts-3600.", "records-1.", fmt.Sprintf("records-%d.", random.IntN(80)),
			strings.Repeat("x", 1+random.IntN(63)) + ".",
		}[random.IntN(8)]
	}
	m := new(dns.Msg).SetQuestion(name, uint16(1+random.IntN(2)))
	m.Id, m.CheckingDisabled = uint16(random.Uint32()), random.IntN(4) == 0
	if random.IntN(2) == 0 {
		m.SetEdns0([]uint16{512, 1232, 4096}[random.IntN(3)], random.IntN(2) == 0)
		m.IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_PADDING{Padding: make([]byte, random.IntN(250))}}[:random.IntN(2)]
	}
	payload, _ := m.Pack()
	d := queryTo([]string{server4, server6}[random.IntN(2)], payload)
	d.from = netip.AddrPortFrom(d.from.Addr(), uint16(1+random.IntN(0xFFFF)))
	if d.checksum = checksumming(random.IntN(3)); d.checksum == absent && d.to.Addr().Is6() {
		d.checksum = complete
	}
	return d
}

// damage changes a query either before its checksums are made, or after.
func damage(random *rand.Rand, d datagram) []byte {
	flip := func(data []byte) []byte {
		data = slices.Clone(data)
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		return data
	}
	switch frame := d.frame(); random.IntN(7) {
	case 0:
		d.payload = flip(d.payload)
	case 1:
		d.payload = append(slices.Clone(d.payload), make([]byte, 8)...)[:random.IntN(len(d.payload)+8)]
	case 2:
		address, _ := netip.AddrFromSlice(flip(d.to.Addr().AsSlice()))
		d.to = []netip.AddrPort{netip.AddrPortFrom(address, 53), netip.AddrPortFrom(d.to.Addr(), 53^1<<random.IntN(16))}[random.IntN(2)]
	case 3:
		return append(frame, make([]byte, 8)...)[:54+random.IntN(len(frame)-46)] // The kernel's test run wants a whole IP header.
	case 4:
		return flip(frame)
	default:
		if copy(frame, flip(frame[:len(frame)-len(d.payload)])); d.to.Addr().Is4() && random.IntN(2) == 0 {
			mendIPv4(frame)
		}
		return frame
	}
	return append(d.frame(), make([]byte, max(0, 54-len(d.frame())))...)
}

func mendIPv4(frame []byte) {
	be.PutUint16(frame[24:], 0)
	be.PutUint16(frame[24:], ^onesSum(frame[14:34]))
}

// check fails unless the frame is passed untouched, or answered byte for byte as the socket path would.
func (r running) check(t *testing.T, frame []byte) (answered bool) {
	t.Helper()
	before := clock.Now()
	got := r.run(t, frame, nil)
	if got == nil {
		return false
	}
	after := clock.Now().Add(time.Millisecond) // The program's deadlines are a little early.
	d, sound := receive(frame)
	if !sound || d.to.String() != server4 && d.to.String() != server6 {
		t.Fatalf("answered %x, which would not have reached the socket", frame)
	}
	var want []byte
	for now := before; now < after.Add(time.Second); now = now.Add(time.Second) { // Each age that it can have had.
		if want = d.answeredWith(r.askAt(d.to, d.payload, min(now, after))).frame(); bytes.Equal(got, want) {
			return true
		}
	}
	t.Fatalf("query %x\n got %x\nwant %x", frame, got, want)
	return true
}

func TestEachPacketIsPassedOrAnsweredAsBySocket(t *testing.T) {
	const queries, damages = 4000, 12
	r, random, answered, despiteDamage := start(t, 8<<20), rand.New(rand.NewPCG(5, 3)), 0, 0
	for range queries {
		d := randomQuery(random)
		r.check(t, d.frame())
		r.learn(d)
		be.PutUint16(d.payload, uint16(random.Uint32()))
		if r.check(t, d.frame()) {
			answered++
		}
		for range damages {
			if r.check(t, damage(random, d)) {
				despiteDamage++
			}
		}
		if random.IntN(100) == 0 {
			r.signals[random.IntN(maxDependencies)].Fire()
		}
	}
	if r.Settle(); answered < queries*3/4 || despiteDamage < queries || r.hits.Value() < uint64(answered+despiteDamage) {
		t.Errorf("%d of %d sound queries were answered, and %d damaged ones; %d were counted", answered, queries, despiteDamage, r.hits.Value())
	}
}

func TestEveryChecksum(t *testing.T) {
	r, d := start(t, smallTable), queryTo(server6, query("records-1.test"))
	reply, passed := r.learn(d), 0
	for id := range 1 << 16 {
		be.PutUint16(d.payload, uint16(id))
		be.PutUint16(reply, uint16(id))
		if got := r.run(t, d.frame(), nil); got == nil {
			passed++
		} else if want := d.answeredWith(reply).frame(); !bytes.Equal(got, want) {
			t.Fatalf("ID %d:\n got %x\nwant %x", id, got, want)
		}
	}
	if passed == 0 || passed > 2 { // IDs 0 and 65535 add up alike.
		t.Errorf("%d queries were passed, but only those whose checksum looks offloaded should be", passed)
	}
}

func TestWhatIsPassed(t *testing.T) {
	type skb struct {
		_       [skbGSOSize]byte
		GSOSize uint32
		_       [12]byte
	}
	patch := func(at int, value ...byte) func(running, *datagram) []byte {
		return func(_ running, d *datagram) []byte {
			frame := d.frame()
			copy(frame[at:], value)
			mendIPv4(frame)
			return frame
		}
	}
	after := func(change func(running, *datagram)) func(running, *datagram) []byte {
		return func(r running, d *datagram) []byte {
			change(r, d)
			return d.frame()
		}
	}
	from := func(source string) func(running, *datagram) []byte {
		return after(func(_ running, d *datagram) { d.from = netip.MustParseAddrPort(source) })
	}
	for _, c := range []struct {
		name, server string
		frame        func(running, *datagram) []byte
		context      any
	}{
		{"a first fragment", server4, patch(20, 0x20, 0), nil},
		{"a later fragment", server4, patch(20, 0, 1), nil},
		{"IP options", server4, patch(14, 0x46), nil},
		{"TCP", server4, patch(23, unix.IPPROTO_TCP), nil},
		{"a wrong checksum", server4, patch(40, 1, 2), nil},
		{"a broadcast frame", server4, patch(0, 255, 255, 255, 255, 255, 255), nil},
		{"several datagrams in one", server4, patch(0), skb{GSOSize: 20}},
		{"IPv6 without a checksum", server6, after(func(_ running, d *datagram) { d.checksum = absent }), nil},
		{"from port 0", server4, from("10.0.0.2:0"), nil},
		{"from ourselves", server6, from(server6), nil},
		{"from loopback", server4, from("127.0.0.1:4000"), nil},
		{"from a multicast address", server6, from("[ff02::1]:4000"), nil},
		{"a change", server4, after(func(r running, _ *datagram) { r.signals[maxDependencies-1].Fire() }), nil},
		{"a reload", server4, after(func(r running, _ *datagram) { r.reload() }), nil},
		{"a lease that ran out", server4, after(func(r running, _ *datagram) { r.store.control.lease.Store(r.kernelTime(r.began)) }), nil},
		{"a deadline", server4, after(func(r running, d *datagram) {
			r.store.record(r.held(d.to, d.payload)).header().until = r.kernelTime(r.began)
		}), nil},
		{"a byte more than the MTU", server6, after(func(r running, _ *datagram) { r.store.control.mtu.Add(^uint32(0)) }), nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, d := start(t, smallTable), queryTo(c.server, query("records-2.signals-8.test"))
			r.store.control.mtu.Store(uint32(len(d.answeredWith(r.learn(d)).frame()) - ipHeader))
			if d.checksum = offloaded; !r.check(t, d.frame()) {
				t.Fatal("the plain query was not answered")
			}
			if r.run(t, c.frame(r, &d), c.context) != nil {
				t.Error("it was answered")
			}
		})
	}
}

func TestAnotherKeyWithTheSameHashIsPassed(t *testing.T) {
	for _, server := range []string{server4, server6} {
		r, d := start(t, smallTable), queryTo(server, query(strings.Repeat("a.", 127)))
		r.learn(d)
		stored := r.store.record(r.held(d.to, d.payload))[headerSize:]
		for i := range appendKey(nil, d.to, d.payload) {
			if stored[i] ^= 1; r.run(t, d.frame(), nil) != nil {
				t.Errorf("at %s, byte %d of the key made no difference", server, i)
			}
			stored[i] ^= 1
		}
		if !r.check(t, d.frame()) {
			t.Errorf("at %s, the right key was not answered", server)
		}
	}
}

func TestTTLsCountDownToZero(t *testing.T) {
	r, d := start(t, smallTable), queryTo(server4, query("records-12.ageing.test"))
	r.learn(d)
	h := r.store.record(r.held(d.to, d.payload)).header()
	h.agesFrom = r.kernelTime(clock.Now()) - uint64(5*time.Second)
	began, m := clock.Now(), new(dns.Msg)
	reply, _ := receive(r.run(t, d.frame(), nil))
	slack := uint32(clock.Now().Sub(began)/time.Second) + 1
	if err := m.Unpack(reply.payload); err != nil || len(m.Answer) != 12 {
		t.Fatal(m, err)
	}
	for i, rr := range m.Answer {
		if want := uint32(max(0, 30*i-5)); want-rr.Header().Ttl > slack {
			t.Errorf("record %d has TTL %d, want %d", i, rr.Header().Ttl, want)
		}
	}
}

func TestNoReplyIsTornWhileRecordsAreRewritten(t *testing.T) {
	r := start(t, 0)
	var (
		queries []datagram
		wanted  [][]byte
		stop    atomic.Bool
		writer  sync.WaitGroup
	)
	for n := range 8 {
		d := queryTo(server4, query(fmt.Sprintf("records-%d.n%d", 28-3*n, n)))
		queries, wanted = append(queries, d), append(wanted, d.answeredWith(r.learn(d)).frame())
	}
	writer.Go(func() {
		for n := 0; !stop.Load(); n++ {
			if r.learn(queries[n%len(queries)]); n%3 == 0 { // Without a pause, the next records take the same places.
				r.whileOpen(func() {
					r.store.sweep(func(*note) bool { return true })
					r.store.head, r.store.noted = 0, 0
				})
			}
		}
	})
	defer writer.Wait()
	defer stop.Store(true)
	for n, answered := 0, 0; answered < 20_000; n++ {
		got := r.run(t, queries[n%len(queries)].frame(), nil)
		if want := wanted[n%len(queries)]; t.Failed() || got != nil && !bytes.Equal(got, want) || n == 20_000_000 {
			t.Fatalf("after %d queries and %d answers:\n got %x\nwant %x", n, answered, got, want)
		} else if got != nil {
			answered++
		}
	}
}

// BenchmarkPassing gives the kernel's own timing of the program, for packets that it does not answer.
func BenchmarkPassing(b *testing.B) {
	r := start(b, 16<<20)
	tcp := queryTo(server4, make([]byte, 24)).frame()
	tcp[23] = unix.IPPROTO_TCP
	for _, c := range []struct {
		name  string
		frame []byte
	}{
		{"large", queryTo("10.0.0.1:443", make([]byte, 1400)).frame()},
		{"tcp", tcp},
		{"udp", queryTo("10.0.0.1:443", make([]byte, 64)).frame()},
		{"udp6", queryTo("[fd00::1]:443", make([]byte, 64)).frame()},
		{"unknown-query", queryTo(server4, query("api.example.com.shop.svc.cluster.local")).frame()},
	} {
		b.Run(c.name, func(b *testing.B) {
			verdict, each, err := r.program.Benchmark(c.frame, b.N, b.ResetTimer)
			if err != nil || int32(verdict) != tcxNext {
				b.Fatal(verdict, err)
			}
			b.ReportMetric(float64(each), "ns/op")
		})
	}
}
