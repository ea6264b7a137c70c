package reply

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/miekg/dns"
)

func TestDescribe(t *testing.T) {
	m := new(dns.Msg).SetEdns0(1232, false)
	m.Authoritative = true
	for _, text := range []string{"Z.test. 5 CNAME b.test.", "b.test. 5 CNAME a.test.", "a.test. 5 A 192.0.2.2", "a.test. 5 A 192.0.2.1", "test. 5 SOA a. b. 99 1 2 3 4"} {
		rr, err := dns.NewRR(text)
		if err != nil {
			t.Fatal(err)
		}
		m.Answer = append(m.Answer, rr)
	}
	m.Answer, m.Ns = m.Answer[:4], m.Answer[4:]
	want := []string{
		"NOERROR aa edns", "an z.test. 5 IN CNAME b.test.", "an b.test. 5 IN CNAME a.test.",
		"an a.test. 5 IN A 192.0.2.1", "an a.test. 5 IN A 192.0.2.2", "ns test. 5 IN SOA a. b. 0 1 2 3 4",
	}
	if diff := cmp.Diff(want, Describe(m)); diff != "" {
		t.Error(diff)
	}
}

func TestSame(t *testing.T) {
	for name, test := range map[string]struct {
		want, got string
		same      bool
	}{
		"TTL two seconds off":       {"an a. 30 IN A 192.0.2.1", "an a. 28 IN A 192.0.2.1", true},
		"TTL three seconds off":     {"an a. 30 IN A 192.0.2.1", "an a. 33 IN A 192.0.2.1", false},
		"other address":             {"an a. 30 IN A 192.0.2.1", "an a. 30 IN A 192.0.2.2", false},
		"recursion offered":         {"NOERROR aa", "NOERROR aa ra", true},
		"recursion withheld":        {"NOERROR ra", "NOERROR", false},
		"authority lost":            {"NOERROR aa", "NOERROR", false},
		"aa on a forwarded reply":   {"NOERROR aa ra", "NOERROR ra", true},
		"flags of a SERVFAIL":       {"SERVFAIL aa ra", "SERVFAIL", true},
		"EDNS lost":                 {"SERVFAIL edns", "SERVFAIL", false},
		"other code":                {"NXDOMAIN aa", "NOERROR aa", false},
		"probe fails by status":     {None, "503", true},
		"probe fails by its port":   {"503", None, false},
		"one more line than wanted": {"NOERROR", "NOERROR\nan a. 30 IN A 192.0.2.1", false},
	} {
		t.Run(name, func(t *testing.T) {
			if same := Same(strings.Split(test.want, "\n"), strings.Split(test.got, "\n")); same != test.same {
				t.Errorf("got %t, want %t", same, test.same)
			}
		})
	}
}
