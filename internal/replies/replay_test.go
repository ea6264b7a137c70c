package replies_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/directives"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
	"github.com/keeldns/keeldns/internal/upstream/upstreamtest"
)

// TestTheTableNeverChangesAnAnswer puts two servers through the same life. One forgets its replies before each query.
func TestTheTableNeverChangesAnAnswer(t *testing.T) {
	asked, replayed := 0, 0
	for seed := range uint64(120) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			corefile, objects := g.corefile(), writeFile(t, "kind: Namespace\nmetadata: {name: default}")
			host := &plugin.Host{Objects: objects} // The two share their view of the cluster.
			with, without := start(t, corefile, host), start(t, corefile, host)
			queries := make([]plugintest.Query, 40)
			for i := range queries {
				queries[i] = g.query()
			}
			for step := range 600 {
				if step < 25 || g.IntN(25) == 0 {
					with.change(g.object(), step >= 25 && g.IntN(3) == 0)
				} else if g.IntN(20) == 0 {
					with.Ahead += time.Duration(g.IntN(9000)) * time.Millisecond
					without.Ahead = with.Ahead
				}
				q := g.resend(pick(g, queries...))
				without.Forget()
				got, want := with.Send(q)(), without.Send(q)()
				if asked++; got.Replayed {
					replayed++
				}
				if describe(got) != describe(want) {
					t.Fatalf("step %d, from %v:\n%v\n   with the table: %s\nwithout the table: %s\n%s", step, q.Client, q.Msg, describe(got), describe(want), corefile)
				}
			}
			for _, name := range []string{
				"coredns_dns_requests_total", "coredns_dns_do_requests_total", "coredns_dns_response_size_bytes", "coredns_cache_requests_total",
				"coredns_template_matches_total", "coredns_acl_blocked_requests_total", "coredns_acl_allowed_requests_total",
			} {
				if got, want := with.Metric(name), without.Metric(name); got != want {
					t.Errorf("%s is %v with the table and %v without\n%s", name, got, want, corefile)
				}
			}
			if got, want := with.Log(), without.Log(); got != want {
				t.Errorf("the logs differ:\n%s\nwithout the table:\n%s\n%s", got, want, corefile)
			}
		})
	}
	if replayed < asked/4 {
		t.Errorf("only %d of %d replies were replays, which proves little", replayed, asked)
	}
}

func writeFile(t testing.TB, objects string) (path string) {
	path = filepath.Join(t.TempDir(), "objects.yaml")
	if err := os.WriteFile(path, []byte(objects), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type subject struct {
	*plugintest.Server
	stores []*cluster.Store
}

func start(t *testing.T, corefile string, host *plugin.Host) *subject {
	// The outside answers without a socket, so that no time passes while it is asked.
	all := append(directives.All(), plugintest.Stub("outside", outside))
	s := &subject{Server: plugintest.NewOn(t, host, corefile, all...)}
	s.Freeze()
	for _, stage := range s.Stages {
		if source, ok := stage.Handler.(interface{ Catalog() *catalog.Catalog }); ok {
			s.stores = append(s.stores, source.Catalog().Store)
		}
	}
	return s
}

func (s *subject) change(o *cluster.Object, remove bool) {
	for _, store := range s.stores {
		if remove {
			store.Delete(o)
		} else {
			store.Put(o)
		}
	}
}

// outside stands for the upstreams. Its answers show how many options it was sent.
func outside(q *pipeline.Query) *pipeline.Answer {
	says := upstreamtest.Says(dns.RcodeNameError, "12 SOA ns. h. 1 2 3 4 12")
	switch label, _, _ := strings.Cut(q.Name, "."); {
	case label == "broken":
		says = upstreamtest.Says(dns.RcodeServerFailure)
	case !strings.HasSuffix(q.Name, ".example.com."):
	case q.Type == dns.TypeA:
		says = upstreamtest.Says(dns.RcodeSuccess, fmt.Sprint(7*len(label), " A 192.0.2.", len(q.Options)), "100 A 192.0.2.200")
	default:
		says = upstreamtest.Says(dns.RcodeSuccess, "20 SOA ns. h. 1 2 3 4 20")
	}
	a := q.Answer("outside")
	a.Msg = *says(new(dns.Msg).SetQuestion(q.Name, q.Type), "udp")
	return a
}

// describe leaves out the order that loadbalance makes random, and with it which addresses a truncated reply has.
func describe(r plugintest.Reply) string {
	if r.Msg == nil {
		return "no reply"
	}
	lines := []string{r.MsgHdr.String(), fmt.Sprint(r.Question)}
	for _, section := range [][]dns.RR{r.Answer, r.Ns, r.Extra} {
		var records []string
		for _, rr := range section {
			if _, isAddress := pipeline.AddressOf(rr); isAddress && r.Truncated {
				records = append(records, "address")
			} else {
				records = append(records, rr.String())
			}
		}
		slices.Sort(records)
		lines = append(lines, strings.Join(records, "\n"))
	}
	return strings.Join(lines, "\n")
}

type generator struct{ *rand.Rand }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) some(chance int, lines ...string) (text string) {
	for _, line := range lines {
		if g.IntN(100) < chance {
			text += line + "\n"
		}
	}
	return text
}

func (g *generator) corefile() string {
	view := g.some(25, ". {\nview near {\nexpr incidr(client_ip(), '10.244.0.0/30') || type() == 'SRV'\n}\n"+g.block()+"}")
	stub := g.some(25, "example.com {\n"+g.some(50, "cache 10", "prometheus")+"outside\n}")
	return view + ". {\n" + g.block() + "}\n" + stub
}

func (g *generator) block() string {
	return "prometheus\noutside\n" +
		"kubernetes cluster.local in-addr.arpa {\n" + pick(g, "pods verified\n", "pods insecure\n") +
		g.some(35, "fallthrough in-addr.arpa", "ignore empty_service", "endpoint_pod_names", "ttl 20", "namespace_labels open") + "}\n" +
		g.some(75, "cache "+pick(g, "5", "30", "300")+" {\n"+
			g.some(25, "disable success cluster.local", "disable denial", "keepttl", "serve_stale 20s", "prefetch 2 1m 50%")+"}") +
		g.some(30,
			"metadata", "loadbalance", "autopath @kubernetes", "dns64 {\nallow_ipv4\n}", "minimal", "nsid here", "bufsize 600", "any",
			"k8s_external ext.test {\nheadless\nfallthrough\n}", "header {\nresponse set ra\n}",
			`log . "{remote} {>id} {name} {rcode} {>rflags} {/kubernetes/client-pod-name}" {`+"\nclass denial\n}",
			"acl {\nblock type A net 10.244.0.3\nfilter net fd00::/16\ndrop type TXT net 10.244.0.4\n}",
			"rewrite continue ttl regex .* 8-25",
			"rewrite continue ttl substring www 60",
			"rewrite continue edns0 subnet set 30 64",
			"rewrite continue edns0 local set 0xffee {kubernetes/client-namespace}",
			"rewrite continue cname www.example.com web.shop.svc.cluster.local",
			`rewrite name regex (.*)\.old\.test {1}.shop.svc.cluster.local`,
			"template IN A me.test {\nanswer \"{{ .Name }} 9 IN A {{ .Remote }}\"\n}",
			"template IN A db.ext.test {\nanswer \"{{ .Name }} 9 IN A 192.0.2.9\"\n}",
			"template IN ANY alias.test {\nanswer \"{{ .Name }} 40 IN CNAME www.example.com.\"\n}",
			"hosts {\n192.0.2.7 pinned.example.com\nfallthrough\n}")
}

var (
	services   = []string{"web", "db", "queue"}
	namespaces = []string{"shop", "data"}
)

func (g *generator) podIP() netip.Addr {
	return netip.AddrFrom4([4]byte{10, 244, 0, byte(2 + g.IntN(4))})
}

func (g *generator) object() *cluster.Object {
	o := &cluster.Object{Namespace: pick(g, namespaces...), Name: pick(g, services...), Ports: []cluster.Port{{Name: "http", Protocol: "tcp", Number: 80}}}
	switch g.IntN(8) {
	case 0, 1:
		o.Kind, o.Name, o.Namespace = cluster.Namespaces, o.Namespace, ""
		o.Labels = []cluster.Label{{Key: pick(g, "open", "open", "closed")}}
	case 2:
		o.Kind, o.Addresses = cluster.Pods, []netip.Addr{g.podIP()}
	case 3, 4:
		o.Kind, o.Labels = cluster.EndpointSlices, []cluster.Label{{Key: cluster.ServiceLabel, Value: pick(g, services...)}}
		for i := range pick(g, 0, 1, 2, 40) {
			address := netip.AddrFrom4([4]byte{10, 244, 0, byte(2 + i + g.IntN(2))})
			o.Endpoints = append(o.Endpoints, cluster.Endpoint{Host: cluster.Host{Address: address}, Hostname: pick(g, "", fmt.Sprint("pod-", i))})
		}
	default:
		switch o.Kind, o.Type = cluster.Services, pick(g, cluster.ClusterIP, cluster.Headless, cluster.ExternalName); o.Type {
		case cluster.ClusterIP:
			o.Addresses = []netip.Addr{netip.AddrFrom4([4]byte{10, 96, 0, byte(g.IntN(3))})}
			o.External = []cluster.Host{{Address: netip.AddrFrom4([4]byte{203, 0, 113, byte(g.IntN(3))})}}
		case cluster.ExternalName:
			o.ExternalName = pick(g, "www.example.com.", "gone.test.", pick(g, services...)+".shop.svc.cluster.local.")
		}
	}
	return o
}

func (g *generator) query() plugintest.Query {
	service := pick(g, services...) + "." + pick(g, namespaces...)
	name := pick(g,
		service+".svc.cluster.local", service+".svc.cluster.local", service+".svc.cluster.local", "pod-0."+service+".svc.cluster.local",
		"_http._tcp."+service+".svc.cluster.local", service+".shop.svc.cluster.local", "www.example.com.shop.svc.cluster.local",
		"shop.svc.cluster.local", "10-244-0-2.shop.pod.cluster.local", service+".ext.test", "db.ext.test", pick(g, services...)+".old.test",
		"www.example.com", "longer.example.com", "pinned.example.com", "broken.example.com", "gone.test", "me.test", "alias.test")
	question := pick(g, "A", "A", "A", "AAAA", "SRV", "TXT", "ANY") + " " + name
	if g.IntN(8) == 0 {
		question = fmt.Sprintf("PTR %d.%s.in-addr.arpa", g.IntN(4), pick(g, "0.96.10", "0.244.10"))
	}
	q := plugintest.NewQuery(question)
	q.RecursionDesired, q.CheckingDisabled, q.AuthenticatedData = g.IntN(9) > 0, g.IntN(9) == 0, g.IntN(9) == 0
	if g.IntN(3) == 0 {
		q.SetEdns0(pick(g, uint16(512), 1232), g.IntN(3) == 0).IsEdns0().Option = pick(g, nil, []dns.EDNS0{&dns.EDNS0_NSID{Code: dns.EDNS0NSID}})
	}
	return q
}

// resend varies what may differ between two queries that share a reply.
func (g *generator) resend(q plugintest.Query) plugintest.Query {
	q.Msg = q.Copy()
	q.Id, q.Client.Remote = uint16(g.Uint32()), netip.AddrPortFrom(g.podIP(), uint16(g.Uint32()))
	switch g.IntN(12) {
	case 0:
		q.Client.Transport = pipeline.TCP
	case 1:
		q.Client.Remote = netip.MustParseAddrPort("[fd00::2]:9")
	case 2, 3:
		q.Question[0].Name = strings.ToUpper(q.Question[0].Name)
	}
	return q
}
