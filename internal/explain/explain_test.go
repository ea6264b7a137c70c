package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/terminal"
)

func TestSearchPaths(t *testing.T) {
	ndots := func(value string) []corev1.PodDNSConfigOption {
		return []corev1.PodDNSConfigOption{{Name: "ndots", Value: &value}}
	}
	long := strings.Repeat(strings.Repeat("x", 59)+".", 3) + strings.Repeat("x", 59)
	for _, c := range []struct {
		name, asked string
		spec        corev1.PodSpec
		want        string
	}{
		{"a short name", "web", corev1.PodSpec{}, "web.shop.svc.k8s. web.svc.k8s. web.k8s. web.node. web."},
		{"a final dot", "web.", corev1.PodSpec{}, "web."},
		{"enough dots", "a.b", corev1.PodSpec{DNSConfig: &corev1.PodDNSConfig{Options: ndots("1")}}, "a.b. a.b.shop.svc.k8s. a.b.svc.k8s. a.b.k8s. a.b.node."},
		{"more ndots than a resolver takes", strings.Repeat("a.", 15) + "a", corev1.PodSpec{DNSPolicy: corev1.DNSNone,
			DNSConfig: &corev1.PodDNSConfig{Searches: []string{"x"}, Options: ndots("20")}}, strings.Repeat("a.", 16) + " " + strings.Repeat("a.", 16) + "x."},
		{"more domains, one of them twice", "a", corev1.PodSpec{DNSConfig: &corev1.PodDNSConfig{Searches: []string{"Node.", "corp", "."}}},
			"a.shop.svc.k8s. a.svc.k8s. a.k8s. a.node. a.corp. a."},
		{"only its own", "a", corev1.PodSpec{DNSPolicy: corev1.DNSNone, DNSConfig: &corev1.PodDNSConfig{Searches: []string{"corp"}}}, "a.corp. a."},
		{"no room for the longest domain", long + ".x", corev1.PodSpec{}, "L.x.svc.k8s. L.x.k8s. L.x.node. L.x."},
		{"the node's nameservers", "a", corev1.PodSpec{DNSPolicy: corev1.DNSDefault}, "pod p has dnsPolicy Default"},
		{"the host's network", "a", corev1.PodSpec{DNSPolicy: corev1.DNSClusterFirst, HostNetwork: true}, "pod p is on the host's network"},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := Client{Namespace: "shop", Pod: "p", Ndots: DefaultNdots}
			err := client.takeResolver(&c.spec)
			client.addKubeletSearch("k8s.", []string{"node."})
			got := strings.ReplaceAll(strings.Join(client.candidates(c.asked), " "), long, "L")
			if err != nil {
				got, _, _ = strings.Cut(err.Error(), ",")
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func FuzzParseQuestion(f *testing.F) {
	for _, name := range []string{"web", "10.0.0.1", "fd00::1", `a\.b`, `a\`, ".", "..", "", "\x1b", "\u009b2J\xff", strings.Repeat("a.", 127)} {
		f.Add(name, "type65")
	}
	f.Fuzz(func(t *testing.T, name, qtype string) {
		l, err := ParseQuestion(name, qtype)
		if err != nil {
			return
		}
		for _, candidate := range (&Client{Search: []string{"cluster.local"}}).candidates(l.Name) {
			if _, err := new(dns.Msg).SetQuestion(candidate, l.Type).Pack(); err != nil {
				t.Errorf("%q makes no query: %v", candidate, err)
			}
			if strings.ContainsFunc(l.Name+candidate, func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Errorf("%q or %q is not printable ASCII", l.Name, candidate)
			}
		}
	})
}

// scripted is a server that answers with one response code, after a forward line if it has an upstream.
type scripted struct {
	name     string
	rcode    int
	upstream string
	cached   bool
	log      *[]string
}

func (scripted) About(context.Context) (inspect.About, error) { return inspect.About{}, nil }

func (s scripted) Explain(_ context.Context, q inspect.Question) (way inspect.Way, err error) {
	query := new(dns.Msg)
	if err := query.Unpack(q.Packet); err != nil {
		return way, err
	}
	if way.Steps = []pipeline.Step{{Notes: []string{"\x1b[2J"}}}; s.upstream != "" {
		way.Onward = pipeline.Onward{Name: query.Question[0].Name, Type: dns.TypeA, Upstreams: []netip.AddrPort{netip.MustParseAddrPort(s.upstream)}}
		if way.Unasked = q.NoUpstream && !s.cached; !way.Unasked && !s.cached {
			*s.log = append(*s.log, s.name+" asks")
		}
	}
	*s.log = append(*s.log, fmt.Sprint(s.name, " from ", q.From.Addr()))
	way.Reply, err = new(dns.Msg).SetRcode(query, s.rcode).Pack()
	return way, err
}

func TestThroughAnAgent(t *testing.T) {
	const service, outside, pod, node = "10.96.0.10:53", "192.0.2.53:53", "10.244.0.2", "192.168.0.1"
	for _, c := range []struct {
		name           string
		agent, central scripted
		noUpstream     bool
		want           string
	}{
		{"the replica is seen before the agent asks it", scripted{upstream: service}, scripted{upstream: outside}, false,
			"NODATA 2 [] [agent from pod central asks central from node agent asks agent from pod]"},
		{"a stub domain", scripted{upstream: outside}, scripted{}, false, "NODATA 1 [] [agent from pod agent asks agent from pod]"},
		{"nothing leaves the cluster", scripted{upstream: service}, scripted{upstream: outside}, true, "FORWARDED 2 [] [agent from pod central from node]"},
		{"the node's cache is behind", scripted{upstream: service, cached: true, rcode: dns.RcodeNameError}, scripted{}, false,
			"NXDOMAIN 2 [The node's agent says NXDOMAIN for a., and the central replica NOERROR.] [agent from pod central from node]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var log []string
			c.agent.name, c.agent.log, c.central.name, c.central.log = "agent", &log, "central", &log
			route := Route{
				Entry: Station{Explainer: c.agent}, Central: Station{Explainer: c.central}, Relay: netip.MustParseAddr(node),
				IsCentral: func(upstream netip.AddrPort) bool { return upstream.String() == service },
			}
			r, err := route.Explain(t.Context(), Lookup{Name: "a.", Type: dns.TypeA, NoUpstream: c.noUpstream, Client: Client{Address: netip.MustParseAddr(pod)}})
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.NewReplacer(pod, "pod", node, "node").Replace(fmt.Sprint(r.Outcome, " ", len(r.Tries[0].Hops), r.Hints, log)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			var text strings.Builder
			if r.Print(terminal.Printer{Out: &text}, true); strings.Contains(text.String(), "\x1b") {
				t.Errorf("a server's text reaches the terminal: %q", &text)
			}
		})
	}
}

// byName is a server with an Outcome for some names. The others do not exist.
type byName map[string]Outcome

func (byName) About(context.Context) (inspect.About, error) { return inspect.About{}, nil }

func (s byName) Explain(_ context.Context, q inspect.Question) (way inspect.Way, err error) {
	query := new(dns.Msg)
	if err := query.Unpack(q.Packet); err != nil {
		return way, err
	}
	name := query.Question[0].Name
	outcome := cmp.Or(s[name], NoName)
	reply := new(dns.Msg).SetRcode(query, dns.StringToRcode[string(outcome)])
	if outcome == Found {
		reply.Answer = []dns.RR{pipeline.AddressRecord(name, 5, netip.MustParseAddr("192.0.2.1"))}
	}
	if outcome != Dropped {
		way.Reply, err = reply.Pack()
	}
	return way, err
}

func TestTheSearchEndsAsGlibcsDoes(t *testing.T) {
	const refused Outcome = "REFUSED"
	for _, c := range []struct {
		name   string
		ndots  int
		server byName
		want   string
	}{
		{"an answer", 5, byName{"a.x.": Found}, "[a.x.] NOERROR for a.x."},
		{"a refusal leaves the name as written", 5, byName{"a.x.": refused, "a.y.": Found, "a.": Found}, "[a.x. a.] NOERROR for a."},
		{"so does silence", 5, byName{"a.x.": Dropped}, "[a.x. a.] NXDOMAIN for a."},
		{"the search follows a refusal of the name as written", 0, byName{"a.": refused, "a.y.": Found}, "[a. a.x. a.y.] NOERROR for a.y."},
		{"the name as written is asked once", 0, byName{"a.x.": refused}, "[a. a.x.] NXDOMAIN for a."},
		{"and counts if it came first", 0, byName{"a.x.": Failed}, "[a. a.x. a.y.] NXDOMAIN for a."},
		{"a name that exists counts over all failures", 5, byName{"a.x.": Failed, "a.y.": NoData, "a.": refused}, "[a.x. a.y. a.] NODATA for a.y."},
		{"a failure counts over missing names", 5, byName{"a.x.": Failed}, "[a.x. a.y. a.] SERVFAIL for a.x."},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := Client{Ndots: c.ndots, Search: []string{"x", "y"}, OwnSearchOnly: true}
			r, err := Route{Entry: Station{Explainer: c.server}}.Explain(t.Context(), Lookup{Name: "a", Type: dns.TypeA, Client: client})
			if err != nil {
				t.Fatal(err)
			}
			var asked []string
			for _, try := range r.Tries {
				asked = append(asked, try.Name)
			}
			if got := fmt.Sprintf("%s %s for %s", asked, r.Outcome, r.decisive().Name); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAPodWithNameserversOfItsOwn(t *testing.T) {
	dnsPods := &fleet.Fleet{Services: fleet.Addresses("10.96.0.10"), Servers: []fleet.Server{{To: netip.MustParseAddr("169.254.20.10")}}}
	for _, c := range []struct {
		name             string
		policy           corev1.DNSPolicy
		nameserver, want string
	}{
		{"the Service", corev1.DNSNone, "10.96.0.10", ""},
		{"the node's agent", corev1.DNSNone, "169.254.20.10", ""},
		{"one behind the cluster's", corev1.DNSClusterFirst, "192.0.2.53", ""},
		{"another", corev1.DNSNone, "192.0.2.53", "the pod has dnsPolicy None and asks 192.0.2.53, which is not the cluster's DNS"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var client Client
			if err := client.takeResolver(&corev1.PodSpec{DNSPolicy: c.policy, DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{c.nameserver}}}); err != nil {
				t.Fatal(err)
			}
			got := ""
			live := Live{Fleet: dnsPods, Server: "gone", Nameserver: client.Nameserver, Warn: func(err error) { got = err.Error() }}
			if _, _, err := live.Open(t.Context()); got != c.want || fmt.Sprint(err) != "gone is none of the DNS pods that run" {
				t.Errorf("got the warning %q and the error %v, want the warning %q", got, err, c.want)
			}
		})
	}
}

// inspected is a server on loopback whose inspection endpoint has this handler.
func inspected(t *testing.T, name string, handler http.HandlerFunc) fleet.Server {
	endpoint := httptest.NewServer(handler)
	t.Cleanup(endpoint.Close)
	s := fleet.Local(netip.MustParseAddrPort(endpoint.Listener.Addr().String()).Port()).Servers[0]
	s.Name = name
	return s
}

func TestAHungAgentIsLeftOut(t *testing.T) {
	replica := inspected(t, "replica", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	agent := inspected(t, "agent", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-time.After(4 * agentGrace):
			fmt.Fprint(w, "{}")
		}
	})
	agent.Agent = true
	var warning error
	route, end, err := Live{Fleet: &fleet.Fleet{Servers: []fleet.Server{replica, agent}}, Warn: func(err error) { warning = err }}.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer end()
	if _, err := route.Entry.About(t.Context()); err != nil || route.Entry.Name != "replica" || !errors.Is(warning, fleet.ErrSilent) {
		t.Errorf("the way starts at %s, with the warning %v and the error %v", route.Entry.Name, warning, err)
	}
}
