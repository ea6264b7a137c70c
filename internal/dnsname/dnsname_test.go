package dnsname_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
)

func TestUnder(t *testing.T) {
	for _, c := range []struct {
		name, zone string
		want       bool
	}{
		{"a.b.", "b.", true}, {"b.", "b.", true}, {"b.", ".", true}, {".", "b.", false}, {"ab.", "b.", false},
		{`a\.b.`, "b.", false}, {`a\\.b.`, "b.", true},
	} {
		if got := dnsname.Under(c.name, c.zone); got != c.want {
			t.Errorf("Under(%q, %q) = %t", c.name, c.zone, got)
		}
	}
}

func TestParseZone(t *testing.T) {
	for text, want := range map[string]string{
		"Example.ORG":   "example.org.",
		".":             ".",
		`\097.b`:        "a.b.",
		"10.96.0.0/23":  "0.96.10.in-addr.arpa. 1.96.10.in-addr.arpa.",
		"10.1.2.3/8":    "10.in-addr.arpa.",
		"0.0.0.0/0":     "in-addr.arpa.",
		"fd00::/7":      "c.f.ip6.arpa. d.f.ip6.arpa.",
		"2001:db8::/32": "8.b.d.0.1.0.0.2.ip6.arpa.",
		"a..b":          `"a..b" is not a domain name or a network`,
		"":              `"" is not a domain name or a network`,
	} {
		zones, err := dnsname.ParseZone(text)
		got := strings.Join(zones, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParseReverse(f *testing.F) {
	for _, seed := range []string{"1.1.96.10.in-addr.arpa.", "96.10.in-addr.arpa.", "01.1.1.1.in-addr.arpa.", "d.f.ip6.arpa.", strings.Repeat("a.", 32) + "ip6.arpa."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if _, valid := dns.IsDomainName(name); !valid || name != dnsname.Canonical(name) {
			return
		}
		network, ok := dnsname.ParseReverse(name)
		if !ok {
			return
		}
		if zones, _ := dnsname.ParseZone(network.String()); len(zones) != 1 || zones[0] != name {
			t.Fatalf("%s was read as %s, whose name is %s", name, network, zones)
		}
	})
}

func TestParseReverseReadsWhatTheLibraryWrites(t *testing.T) {
	for _, text := range []string{"10.96.0.255", "fd00:96::2"} {
		name, _ := dns.ReverseAddr(text)
		if network, ok := dnsname.ParseReverse(name); !ok || !network.IsSingleIP() || network.Addr() != netip.MustParseAddr(text) {
			t.Errorf("%s was read as %s", name, network)
		}
	}
}
