package hosts

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
)

func FuzzParse(f *testing.F) {
	f.Add("192.0.2.1 a.test B.test. # c\n::1%lo *.a.test a.test\n192.0.2.1 a.test")
	f.Add("\ufeff::ffff:1.2.3.4 a..b * . *. x\n1.2.3.4\nname 1.2.3.4")
	f.Fuzz(func(t *testing.T, text string) {
		p := parser{zones: dnsname.Zones{"."}}
		p.file("hosts", text)
		read := slices.Clone(p.entries)
		table := p.build(true)
		for _, e := range read {
			name := table.name(e)
			if _, err := dns.PackDomainName(name, make([]byte, 255), 0, nil, false); err != nil {
				t.Errorf("took %q: %v", name, err)
			}
			if !slices.ContainsFunc(table.forward(name), func(found entry) bool { return found.address == e.address }) {
				t.Errorf("lost %s of %s", e.addr(), name)
			}
			if slices.ContainsFunc(table.reverse(e.addr()), func(i int32) bool { return table.name(table.byName[i]) == name }) == (name[0] == '*') {
				t.Errorf("wrong PTR records for %s of %s", e.addr(), name)
			}
		}
	})
}

func TestATableInUseIsSharedOnlyIfNothingDiffers(t *testing.T) {
	const text = "192.0.2.1 a.test\nodd\n"
	for name, c := range map[string]struct {
		store  *store
		text   string
		shared bool
	}{
		"the same":       {&store{}, text, true},
		"an edit":        {&store{}, text + "192.0.2.2 b.test", false},
		"another file":   {&store{path: "other"}, text, false},
		"an inline line": {&store{inline: []string{"192.0.2.2 b.test"}}, text, false},
		"other zones":    {&store{zones: dnsname.Zones{"test."}}, text, false},
		"no_reverse":     {&store{noReverse: true}, text, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.store.parsed = new(tables)
			serving := (&store{parsed: c.store.parsed}).parse(text)
			if next := c.store.parse(c.text); (next == serving) != c.shared || len(next.warnings) != 1 {
				t.Errorf("shared: %t, with the warnings %q", next == serving, next.warnings)
			}
		})
	}
}

// So many names are sure to have some with one hash.
func TestEachOfManyNamesHasItsOwnAddress(t *testing.T) {
	const names = 300_000
	var b tableBuilder
	address := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}) }
	for n := range names {
		b.add(strconv.Itoa(n), address(n))
	}
	table := b.build(false)
	for n := range names {
		if found := table.forward(strconv.Itoa(n)); len(found) != 1 || found[0].addr() != address(n) {
			t.Fatalf("%d has %v", n, found)
		}
	}
}

func BenchmarkLoad100000Lines(b *testing.B) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "%s host-%d.example.org\n", netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}), i)
	}
	b.ReportAllocs()
	for b.Loop() {
		p := parser{zones: dnsname.Zones{"."}}
		p.file("hosts", text.String())
		p.build(true)
	}
}
