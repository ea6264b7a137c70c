package wire_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/wire"
)

func pack(t testing.TB, m *dns.Msg) []byte {
	t.Helper()
	packet, err := m.Pack()
	if err != nil {
		t.Fatal(err)
	}
	return packet
}

func parse(t testing.TB, m *dns.Msg) *wire.Query {
	t.Helper()
	q := new(wire.Query)
	if err := q.Parse(pack(t, m)); err != nil {
		t.Fatal(err)
	}
	return q
}

func question(name string) *dns.Msg { return new(dns.Msg).SetQuestion(name, dns.TypeA) }

func withOption(m *dns.Msg, option dns.EDNS0) *dns.Msg {
	m.SetEdns0(1232, false).IsEdns0().Option = []dns.EDNS0{option}
	return m
}

const (
	header = "4b1d0100000100000000"
	asks   = "016100" + "00010001"
	opt    = "00002904d000000000"
)

var refused = map[string]struct {
	packet string
	want   error
}{
	"less than a header":        {"4b1d010000", wire.ErrNotQuery},
	"a response":                {"4b1d81800001000000000000" + asks, wire.ErrNotQuery},
	"an update":                 {"4b1d28000001000000000000" + asks, wire.ErrOpcode},
	"no question":               {"4b1d01000000000000000000", wire.ErrFormat},
	"a name cut short":          {header + "0000" + "0361", wire.ErrFormat},
	"a pointer in the question": {header + "0000" + "c00c00010001", wire.ErrFormat},
	"a reserved label type":     {header + "0000" + "80610000010001", wire.ErrFormat},
	"a name of 256 bytes":       {header + "0000" + strings.Repeat("0161", 126) + "026161" + "0000010001", wire.ErrFormat},
	"a missing record":          {header + "0001" + asks, wire.ErrFormat},
	"two OPT records":           {header + "0002" + asks + opt + "0000" + opt + "0000", wire.ErrFormat},
	"an OPT with an owner":      {header + "0001" + asks + "0161" + opt + "0000", wire.ErrFormat},
	"an option cut short":       {header + "0001" + asks + opt + "0005" + "000a000801", wire.ErrFormat},
}

func TestParseRefuses(t *testing.T) {
	for name, c := range refused {
		packet, _ := hex.DecodeString(c.packet)
		if err := new(wire.Query).Parse(packet); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// FuzzParse holds the parser to miekg/dns in both directions: what we accept reads the same there, and an ordinary
// query as that library writes it is never refused.
func FuzzParse(f *testing.F) {
	for _, c := range refused {
		packet, _ := hex.DecodeString(c.packet)
		f.Add(packet)
	}
	f.Add(pack(f, question(".")))
	f.Add(pack(f, question(`We\.b\032\200.Shop.`).SetEdns0(4096, true)))
	f.Add(pack(f, question(strings.Repeat("a.", 127))))
	f.Add(pack(f, withOption(question("a."), &dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: 24, Address: net.IPv4(10, 0, 0, 0)})))
	f.Add(pack(f, withOption(question("a."), &dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: "0102030405060708"})))
	f.Add(pack(f, new(dns.Msg).SetIxfr("a.", 7, "ns.a.", "h.a.")))
	f.Fuzz(func(t *testing.T, packet []byte) {
		var (
			q       wire.Query
			m       dns.Msg
			options []dns.EDNS0
		)
		ours, theirs := q.Parse(packet), m.Unpack(packet)
		if ours == nil {
			options, ours = q.Options()
		}
		if ours != nil {
			if again, err := m.Pack(); theirs == nil && err == nil && bytes.Equal(again, packet) && ordinary(&m) {
				t.Fatalf("refused %v: %v", &m, ours)
			}
			return
		}
		hopByHop := len(q.AppendKey(nil)) < len(packet)-wire.HeaderSize-4 && q.EDNS
		if theirs != nil {
			if !q.Unusual && !hopByHop { // We do not look inside other records, or the options that we ignore.
				t.Fatalf("accepted what miekg/dns refuses: %v", theirs)
			}
			return
		}
		want := m.Question[0]
		if q.Name() != strings.ToLower(want.Name) || q.Type != want.Qtype || q.Class != want.Qclass || q.ID() != m.Id || q.Opcode() != m.Opcode {
			t.Fatalf("read %s %d %d, want %v", q.Name(), q.Type, q.Class, want)
		}
		opt := m.IsEdns0()
		if q.EDNS != (opt != nil) || q.EDNS && (q.DO != opt.Do() || q.UDPSize != opt.UDPSize() || q.Version != opt.Version()) {
			t.Fatalf("read %+v, want %v", q, opt)
		}
		if q.EDNS {
			want := slices.DeleteFunc(opt.Option, func(o dns.EDNS0) bool { return wire.HopByHop(o.Option()) })
			if fmt.Sprint(options) != fmt.Sprint(want) {
				t.Fatalf("read options %v, want %v", options, want)
			}
		}
	})
}

func ordinary(m *dns.Msg) bool {
	return !m.Response && m.Opcode == dns.OpcodeQuery && len(m.Question) == 1 && len(m.Answer)+len(m.Ns) == 0 &&
		(len(m.Extra) == 0 || len(m.Extra) == 1 && m.IsEdns0() != nil && m.IsEdns0().Hdr.Name == ".")
}

func FuzzAnswers(f *testing.F) {
	query := pack(f, question("web.shop."))
	m := new(dns.Msg)
	_ = m.Unpack(query)
	f.Add(pack(f, new(dns.Msg).SetReply(m)))
	f.Add(query)
	f.Fuzz(func(t *testing.T, reply []byte) {
		var got dns.Msg
		if !wire.Answers(reply, query) || got.Unpack(reply) != nil {
			return
		}
		if got.Id != m.Id || !got.Response || len(got.Question) > 0 && (!strings.EqualFold(got.Question[0].Name, "web.shop.") || got.Question[0].Qtype != dns.TypeA) {
			t.Fatalf("took %v for the reply", &got)
		}
	})
}

func TestKey(t *testing.T) {
	key := func(m *dns.Msg) string { return string(parse(t, m).AppendKey(nil)) }
	cookie := func(c string) *dns.Msg {
		return withOption(question("web."), &dns.EDNS0_COOKIE{Code: dns.EDNS0COOKIE, Cookie: c})
	}
	if key(question("WeB.")) != key(question("web.")) || key(cookie("0102030405060708")) != key(cookie("1112131415161718")) {
		t.Error("the ID, letter case or a cookie changes the key")
	}
	flagged := func(change func(*dns.Msg)) *dns.Msg {
		m := question("web.")
		change(m)
		return m
	}
	seen := map[string]string{}
	for name, m := range map[string]*dns.Msg{
		"plain":   question("web."),
		"name":    question("wed."),
		"type 65": new(dns.Msg).SetQuestion("web.", 'A'),
		"type 97": new(dns.Msg).SetQuestion("web.", 'a'),
		"class":   flagged(func(m *dns.Msg) { m.Question[0].Qclass = dns.ClassCHAOS }),
		"no RD":   flagged(func(m *dns.Msg) { m.RecursionDesired = false }),
		"AD":      flagged(func(m *dns.Msg) { m.AuthenticatedData = true }),
		"CD":      flagged(func(m *dns.Msg) { m.CheckingDisabled = true }),
		"EDNS":    question("web.").SetEdns0(1232, false),
		"size":    question("web.").SetEdns0(4096, false),
		"DO":      question("web.").SetEdns0(1232, true),
		"version": flagged(func(m *dns.Msg) { m.SetEdns0(1232, false).IsEdns0().SetVersion(1) }),
		"option":  withOption(question("web."), &dns.EDNS0_NSID{Code: dns.EDNS0NSID}),
	} {
		if other, ok := seen[key(m)]; ok {
			t.Errorf("%s and %s have the same key", name, other)
		}
		seen[key(m)] = name
	}
}

func records(t *testing.T, lines ...string) (all []dns.RR) {
	t.Helper()
	for _, line := range lines {
		rr, err := dns.NewRR(line)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, rr)
	}
	return all
}

func addresses(t *testing.T, owner string, count int) (all []dns.RR) {
	for i := range count {
		all = append(all, records(t, fmt.Sprintf("%s 30 A 10.0.%d.%d", owner, i/256, i%256))...)
	}
	return all
}

// write packs an answer for web.shop., and returns a function that writes and reads it for a query in mixed case.
func write(t *testing.T, answer []dns.RR, layout wire.Layout) func(age uint32) (m *dns.Msg, size int) {
	t.Helper()
	packer := wire.NewPacker()
	defer packer.Release()
	layout.Name = "web.shop."
	reply, err := packer.Reply(parse(t, question("web.shop.")), &dns.Msg{MsgHdr: dns.MsgHdr{Response: true}, Answer: answer}, layout)
	if err != nil {
		t.Fatal(err)
	}
	reply = reply.CopyTo(nil)
	return func(age uint32) (*dns.Msg, int) {
		query, m := parse(t, question("WEB.Shop.")), new(dns.Msg)
		packet := reply.AppendTo([]byte("before"), query, age)[len("before"):]
		if err := m.Unpack(packet); err != nil || m.Id != query.ID() || m.Question[0].Name != "WEB.Shop." {
			t.Fatalf("wrote %v: %v", m, err)
		}
		return m, len(packet)
	}
}

func TestOwnersTakeTheClientsCaseAndTargetsDoNot(t *testing.T) {
	m, _ := write(t, records(t, "web.shop. 30 CNAME www.shop.", "www.shop. 20 A 10.0.0.1"), wire.Layout{Limit: 512, Ages: true})(25)
	if got, want := fmt.Sprint(m.Answer), fmt.Sprint(records(t, "WEB.Shop. 5 CNAME www.shop.", "www.shop. 0 A 10.0.0.1")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTruncationKeepsWhatFits(t *testing.T) {
	for _, c := range []struct {
		name         string
		count, limit int
		edns         bool
		want         int
	}{
		{"just fits", 30, 506, false, 30},
		{"one byte short", 30, 505, false, 29},
		{"OPT needs room", 30, 512, true, 29},
		{"the largest message", 5000, dns.MaxMsgSize, false, 4094},
	} {
		m, size := write(t, addresses(t, "web.shop.", c.count), wire.Layout{Limit: c.limit, EDNS: c.edns, UDPSize: 512})(0)
		if len(m.Answer) != c.want || m.Truncated != (c.want < c.count) || size > c.limit || (m.IsEdns0() != nil) != c.edns {
			t.Errorf("%s: %d records in %d bytes, TC %t", c.name, len(m.Answer), size, m.Truncated)
		}
	}
}

func TestNamesPointIntoTheQuestionRatherThanOverflow(t *testing.T) {
	answer := records(t, "web.shop. 30 CNAME a.web.shop.")
	_, loose := write(t, answer, wire.Layout{Limit: 512})(0)
	if m, _ := write(t, answer, wire.Layout{Limit: loose - 1})(0); m.Truncated {
		t.Error("truncated a reply that fits when fully compressed")
	}
}

func TestRotationReachesEveryAddress(t *testing.T) {
	for _, count := range []int{3, 60} { // The second does not fit.
		answer := append(records(t, "web.shop. 30 CNAME www.other."), addresses(t, "www.other.", count)...)
		read, first := write(t, answer, wire.Layout{Limit: 512, Rotate: wire.Span{From: 1, To: len(answer)}}), map[string]bool{}
		for range 50 * count {
			m, _ := read(0)
			first[m.Answer[1].String()] = true
			if len(dns.Dedup(slices.Clone(m.Answer), nil)) != len(m.Answer) || m.Answer[0].Header().Rrtype != dns.TypeCNAME {
				t.Fatalf("rotation damaged the answer: %v", m.Answer)
			}
		}
		if len(first) != count {
			t.Errorf("%d of %d addresses came first", len(first), count)
		}
	}
}

func TestMixedRecordsDoNotRotate(t *testing.T) {
	answer := records(t, "a.shop. 30 A 10.0.0.1", "b.shop. 30 A 10.0.0.2", "b.shop. 30 AAAA ::1")
	read := write(t, answer, wire.Layout{Limit: 512, Rotate: wire.Span{To: 3}})
	for range 20 {
		if m, _ := read(0); fmt.Sprint(m.Answer) != fmt.Sprint(answer) {
			t.Fatalf("got %v", m.Answer)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	m := new(dns.Msg).SetReply(question("web.shop."))
	m.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: "web.shop.", Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 30}, A: net.IPv4(10, 0, 0, 1)}}
	f.Add(pack(f, m))
	m.Compress, m.Rcode = true, dns.RcodeBadCookie
	f.Add(pack(f, m.SetEdns0(512, true)))
	f.Fuzz(func(t *testing.T, reply []byte) {
		var ours, theirs dns.Msg
		name, err := "web.shop.", theirs.Unpack(reply)
		if len(theirs.Question) > 0 {
			name = theirs.Question[0].Name
		}
		// Unlike us, miekg/dns takes a message that has fewer records than it says. A question is checked by Answers.
		if wire.Unpack(&ours, reply, name) != nil || len(theirs.Question) == 0 && err != nil {
			return
		}
		if theirs.Question = nil; err == nil && ours.String() != theirs.String() {
			t.Fatalf("read %v, want %v", &ours, &theirs)
		}
	})
}
