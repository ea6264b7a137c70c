package top

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/internal/traffic"
)

func TestWaste(t *testing.T) {
	path := searchPath{"cluster.local.", []string{"ec2.internal."}, map[string]bool{"shop": true, "data": true}, map[string]bool{"com": true, "local": true}}
	for _, c := range []struct{ why, name, namespace, want string }{
		{"an outside name, first step", "example.com.shop.svc.cluster.local.", "shop", "example.com"},
		{"second step", "example.com.svc.cluster.local.", "shop", "example.com"},
		{"third step", "example.com.cluster.local.", "shop", "example.com"},
		{"the node's domain", "example.com.ec2.internal.", "shop", "example.com"},
		{"another namespace's Service", "pg.data.shop.svc.cluster.local.", "shop", "pg.data"},
		{"a full name without its dot", "pg.data.svc.cluster.local.svc.cluster.local.", "shop", "pg.data.svc.cluster.local"},
		{"a short name, second step", "web.svc.cluster.local.", "shop", "web"},
		{"a short name that is the namespace's too", "shop.svc.cluster.local.", "shop", "shop"},
		{"an unknown client", "example.com.shop.svc.cluster.local.", "", "example.com"},
		{"an unknown client in an unknown namespace", "example.com.far.svc.cluster.local.", "", "example.com"},
		{"a dot within a label", `a\.svc.cluster.local.`, "shop", `a\.svc`},
		{"a missing Service at home", "wbe.shop.svc.cluster.local.", "shop", ""},
		{"a missing Service elsewhere", "gp.data.svc.cluster.local.", "shop", ""},
		{"a missing endpoint elsewhere", "pg-9.pg.data.svc.cluster.local.", "shop", ""},
		{"a missing Service in an unknown namespace", "redis.far.svc.cluster.local.", "shop", ""},
		{"the same from an unknown client", "redis.far.svc.cluster.local.", "", ""},
		{"a missing endpoint there", "pg-9.pg.far.svc.cluster.local.", "", ""},
		{"a missing port", "_http._tcp.web.shop.svc.cluster.local.", "shop", ""},
		{"a missing pod", "10-0-0-1.shop.pod.cluster.local.", "shop", ""},
		{"a missing host", "db.ec2.internal.", "shop", ""},
		{"a missing outside name", "nxdomain.example.com.", "shop", ""},
	} {
		t.Run(c.why, func(t *testing.T) {
			if stem, wasted := path.stem(c.name, c.namespace); wasted != (c.want != "") || wasted && stem != c.want {
				t.Errorf("got %q and %t, want %q", stem, wasted, c.want)
			}
		})
	}
}

const (
	web0, web1, job = "10.244.1.2", "10.244.1.3", "10.244.2.2"
	node1, bridge1  = "192.168.0.1", "10.244.1.1"
	service         = "10.96.0.10:53"
	nodeLocal       = "169.254.20.10"
)

// server has one frame of two seconds. Each row is CLIENT udp|tcp NAME RCODE COUNT.
func server(name string, rows ...string) source {
	frame := traffic.Frame{Lasted: 2 * time.Second}
	for _, text := range rows {
		var client, transport string
		row := traffic.Row{Type: dns.TypeA, Tier: traffic.ReplyTable}
		_, _ = fmt.Sscan(text, &client, &transport, &row.Name, &row.Rcode, &row.Count)
		row.Client, row.Stream = netip.MustParseAddr(client), transport == "tcp"
		frame.Rows = append(frame.Rows, row)
	}
	return source{Server: fleet.Server{Name: name}, about: inspect.About{Process: name}, frames: []traffic.Frame{frame}}
}

func agent(rows ...string) source {
	s := server("agent-1", rows...)
	s.To = netip.MustParseAddr(nodeLocal)
	s.Agent, s.Node, s.NodeAddresses, s.about.Addresses = true, "node1", fleet.Addresses(node1), fleet.Addresses(bridge1)
	return s
}

func reportOf(view View, sources ...source) *Report {
	view.Limit = 100
	b := board{View: view, sources: sources, search: searchPath{namespaces: map[string]bool{"shop": true}}, holders: map[netip.Addr]holder{
		netip.MustParseAddr(web0): {"shop", "web-0", "deployment/web", "node1"},
		netip.MustParseAddr(web1): {"shop", "web-1", "deployment/web", "node1"},
		netip.MustParseAddr(job):  {"data", "import-x", "job/import", "node2"},
	}}
	b.isCentral = func(upstream netip.AddrPort) bool { return upstream.String() == service }
	return b.report()
}

func TestWhoIsCharged(t *testing.T) {
	lost := agent()
	lost.about, lost.frames, lost.trouble = inspect.About{}, nil, errors.New("gone")
	awaited := lost
	awaited.trouble = nil
	overUDP := agent(web0 + " udp a. NOERROR 20")
	overUDP.frames[0].Upstreams = []traffic.Upstream{{Address: netip.MustParseAddrPort(service), Count: 20, OverUDP: 20}}
	three := server("a", web0+" udp a. NOERROR 8", web1+" udp a. NOERROR 6", job+" udp a. NOERROR 10", "192.0.2.7 udp a. NOERROR 2")
	for _, c := range []struct {
		name    string
		view    View
		sources []source
		want    string
	}{
		{"across replicas", View{}, []source{server("a", web0+" udp a. NOERROR 20"), server("b", web0+" udp a. NOERROR 40")}, "shop/web-0 30"},
		{"relayed from any address of the node", View{},
			[]source{server("a", node1+" tcp a. NOERROR 8", bridge1+" tcp a. NOERROR 8"), agent(web0 + " udp a. NOERROR 20")}, "shop/web-0 10"},
		{"relayed over UDP", View{}, []source{server("a", node1+" udp a. NOERROR 20"), overUDP}, "shop/web-0 10"},
		{"the node's own programs", View{}, []source{server("a", node1+" udp a. NOERROR 8"), agent(bridge1 + " tcp a. NOERROR 2")}, "node/node1 5"},
		{"the node's programs at its agent's address", View{}, []source{agent(nodeLocal + " udp a. NOERROR 2")}, "node/node1 1"},
		{"an agent that is yet to answer", View{}, []source{server("a", node1+" tcp a. NOERROR 8"), awaited}, "pods behind agent-1 4"},
		{"a pod that passes its agent by", View{}, []source{server("a", web0+" tcp a. NOERROR 8"), agent()}, "shop/web-0 4"},
		{"an agent that is not watched", View{}, []source{server("a", node1+" tcp a. NOERROR 8"), lost}, "pods behind agent-1 4"},
		{"by pod", View{}, []source{three}, "data/import-x 5, shop/web-0 4, shop/web-1 3, 192.0.2.7 1"},
		{"by owner", View{Grouping: ByOwner}, []source{three}, "shop/deployment/web 7, data/job/import 5, 192.0.2.7 1"},
		{"by namespace", View{Grouping: ByNamespace}, []source{three}, "shop 7, data 5, 192.0.2.7 1"},
		{"one namespace", View{Namespace: "data"}, []source{three}, "data/import-x 5"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, w := range reportOf(c.view, c.sources...).Workloads {
				got = append(got, fmt.Sprint(workloadKey{w.Namespace, w.Name}, " ", w.Rate))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %s", got, c.want)
			}
		})
	}
}

func TestAMissingPeerIsAFailure(t *testing.T) {
	const peer = "web-1.web.shop.svc.cluster.local"
	var rows []string
	for _, domain := range []string{"", "shop.svc.cluster.local.", "svc.cluster.local.", "cluster.local."} {
		rows = append(rows, web0+" udp "+peer+"."+domain+" NXDOMAIN 2")
	}
	r := reportOf(View{}, server("a", rows...))
	if want := []Failure{{peer, "A", "NXDOMAIN", 1, "shop/web-0"}}; !slices.Equal(r.Failures, want) || r.Waste != 0.75 || len(r.Names) != 1 {
		t.Errorf("got the failures %v, the names %v and a waste of %v", r.Failures, r.Names, r.Waste)
	}
}

func TestOtherStepsTellWasteFromAnUnknownNamespace(t *testing.T) {
	const stranger, missing = "192.0.2.7", "redis.far.svc.cluster.local"
	var rows []string
	// A sample need not have two steps for the same name.
	for _, name := range []string{missing, "a.com.far.svc.cluster.local", "b.com.svc.cluster.local", "c.com.cluster.local"} {
		rows = append(rows, stranger+" udp "+name+". NXDOMAIN 2")
	}
	r := reportOf(View{}, server("a", rows...))
	if want := []Failure{{missing, "A", "NXDOMAIN", 1, stranger}}; !slices.Equal(r.Failures, want) || r.Waste != 0.75 {
		t.Errorf("got the failures %v and a waste of %v", r.Failures, r.Waste)
	}
}

func shopReport() *Report {
	rows := []string{
		web0 + " udp example.com.shop.svc.cluster.local. NXDOMAIN 2000", web0 + " udp example.com.svc.cluster.local. NXDOMAIN 2000",
		web0 + " udp example.com.cluster.local. NXDOMAIN 2000", web0 + " udp example.com. NOERROR 2000",
		web1 + " udp pg.data.shop.svc.cluster.local. NXDOMAIN 300", web1 + " udp pg.data.svc.cluster.local. NOERROR 300",
		web1 + " udp \x1b[2J.example. SERVFAIL 1",
	}
	for i := range 700 {
		rows = append(rows, fmt.Sprintf("%s udp n%d.example.net. NXDOMAIN 2", job, i))
	}
	s := server("a", rows...)
	s.frames[0].Upstreams = []traffic.Upstream{
		{Address: netip.MustParseAddrPort("192.0.2.53:53"), Count: 1400, Failed: 14, Took: 1386 * 3 * time.Millisecond},
		{Address: netip.MustParseAddrPort("192.0.2.54:53"), Trouble: "it has stopped answering"},
	}
	return reportOf(View{}, s)
}

func printed(r *Report, size Size) string {
	var text strings.Builder
	r.Print(terminal.Printer{Out: &text}, ByPod, size, "")
	return text.String()
}

func TestPrint(t *testing.T) {
	const want = `keeldns top  1 replica, last 2 s
5,000 queries/s   search-path waste 63%   failed 14%
answered by the kernel 0%, the reply table 100%, the pipeline 0%

NAMESPACE  POD       QUERIES/S  SHARE              WASTE  FAILED  MOST ASKED
shop       web-0         4,000    80%  ████████      75%      0%  example.com
data       import-x        700    14%  █▍             0%    100%  *.example.net
shop       web-1           300     6%  ▋             50%     <1%  pg.data.svc.cluster.local

NAME                       QUERIES/S  SHARE              WASTE  FAILED  MOSTLY FROM
example.com                    4,000    80%  ████████      75%      0%  shop/web-0
*.example.net                    700    14%  █▍             0%    100%  data/import-x
pg.data.svc.cluster.local        300     6%  ▋             50%      0%  shop/web-1
\x1b[2J.example                  0.5    <1%                 0%    100%  shop/web-1

FAILING NAME     TYPE  RESULT    QUERIES/S  MOSTLY FROM
*.example.net    A     NXDOMAIN        700  data/import-x
\x1b[2J.example  A     SERVFAIL        0.5  shop/web-1

UPSTREAM       QUERIES/S  FAILED  MEAN TIME  STATE
192.0.2.54:53          0      0%          -  it has stopped answering
192.0.2.53:53        700      1%     3.0 ms  in use
`
	if got := printed(shopReport(), Size{}); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestEverySizeOfScreenIsKeptTo(t *testing.T) {
	r := shopReport()
	r.Workloads, r.Names = slices.Repeat(r.Workloads, 20), slices.Repeat(r.Names, 20)
	r.Workloads[0].Name = strings.Repeat("long", 60)
	for _, size := range []Size{{80, 24}, {72, 15}, {100, 30}, {200, 60}} {
		lines := strings.Split(strings.TrimSuffix(printed(r, size), "\n"), "\n")
		if len(lines) != size.Height || slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > size.Width }) {
			t.Errorf("%v:\n%s", size, strings.Join(lines, "\n"))
		}
	}
	if tiny := printed(r, Size{1, 1}); !strings.Contains(tiny, "UPSTREAM") {
		t.Errorf("a tiny screen gets:\n%s", tiny)
	}
}
