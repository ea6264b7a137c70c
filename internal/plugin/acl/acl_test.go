package acl_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/acl"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

const allowed, blocked, filtered, dropped = "NOERROR aa", "REFUSED", "NOERROR", "no reply"

func serve(t *testing.T, lines string) *plugintest.Server {
	return plugintest.New(t, ". {\n"+lines+"\nrest\n}", acl.Directive(), plugintest.Stub("rest", func(q *pipeline.Query) *pipeline.Answer {
		return q.Authoritative("rest", dns.RcodeSuccess)
	}))
}

func TestActions(t *testing.T) {
	s := serve(t, `
acl test b.test {
	allow net 10.0.0.1
	Block TYPE MX TXT net 10.0.0.0/8 fd00::/8
	filter net ::ffff:10.1.0.0/112 type *
}
acl quiet.test {
	drop net *
}`)
	for _, step := range []struct {
		question, from, want string
		replayed             bool
	}{
		{"MX a.test", "10.0.0.1", allowed, false},
		{"MX a.test", "10.0.0.2", blocked, false},
		{"MX a.test", "10.1.0.2", blocked, true},
		{"MX a.test", "10.0.0.1", allowed, true},
		{"MX a.test", "fd00::1", blocked, false},
		{"A a.b.test", "10.1.0.2", filtered, false},
		{"A a.b.test", "10.2.0.2", allowed, false},
		{"A quiet.test", "10.0.0.1", allowed, false},
		{"A quiet.test", "10.0.0.2", dropped, false},
		{"MX a.example", "10.0.0.2", allowed, false},
	} {
		if reply := s.Ask(step.question, plugintest.From(step.from)); reply.String() != step.want || reply.Replayed != step.replayed {
			t.Errorf("%+v: got %s, replayed %v", step, reply, reply.Replayed)
		}
	}
	for _, c := range []struct {
		how, label string
		want       float64
	}{{"allowed", "view=", 5}, {"blocked", "zone=test.", 3}, {"filtered", "zone=b.test.", 1}, {"dropped", "zone=quiet.test.", 1}} {
		if got := s.Metric("coredns_acl_"+c.how+"_requests_total", c.label); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	s.Expect("MX a.test", "REFUSED; option 15 15 (Blocked): ()", plugintest.EDNS(1232, false))
	s.Expect("A a.test", "NOERROR; option 15 17 (Filtered): ()", plugintest.EDNS(1232, false), plugintest.From("10.1.0.1"))
}

func TestFirstMatchingLineDecides(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Few bits vary, so that networks nest, touch, and reach both ends of each family.
	address := func() netip.Addr {
		bytes := slices.Repeat([]byte{byte(255 * random.IntN(2))}, 4+12*random.IntN(2))
		bytes[len(bytes)-1] ^= byte(random.IntN(16))
		a, _ := netip.AddrFromSlice(bytes)
		return a
	}
	actions, replies := []string{"allow", "block", "filter"}, []string{allowed, blocked, filtered}
	for range 50 {
		var (
			text     string
			networks []netip.Prefix
			wants    []string
		)
		for range 12 {
			a, pick := address(), random.IntN(len(actions))
			network := netip.PrefixFrom(a, a.BitLen()-random.IntN(5))
			text += fmt.Sprintln(actions[pick], "net", network)
			networks, wants = append(networks, network), append(wants, replies[pick])
		}
		s := serve(t, "acl {\n"+text+"}")
		for range 100 {
			client, want := address(), allowed
			if first := slices.IndexFunc(networks, func(n netip.Prefix) bool { return n.Contains(client) }); first >= 0 {
				want = wants[first]
			}
			if got := s.Ask("A a.test", plugintest.From(client.String())).String(); got != want {
				t.Fatalf("%s gets %s, want %s, with\n%s", client, got, want, text)
			}
		}
	}
}

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ lines, want string }{
		"action":        {"deny\nblock", "Corefile:3: acl: deny: unknown action"},
		"bare network":  {"block 10.0.0.0/8", `the word after the action cannot be "10.0.0.0/8"`},
		"empty section": {"block type net *", `nothing follows "type"`},
		"type":          {"block type AAA", `each type cannot be "AAA"`},
		"network":       {"block net 10.0.0.0/33", `not "10.0.0.0/33"`},
		"shadowed":      {"block\nallow net 10.0.0.1", "warning: Corefile:4: acl: allow: this rule can never match"},
		"by two halves": {"block net 10.0.0.0/9 10.128.0.0/9\nallow type A net 10.0.0.0/8", "can never match"},
		"other types":   {"block type A\nallow", ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := plugintest.Problems(". {\nacl {\n"+c.lines+"\n}\n}", acl.Directive())
			if !strings.Contains(got, c.want) || c.want == "" && got != "" || strings.Contains(got, "\n") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
