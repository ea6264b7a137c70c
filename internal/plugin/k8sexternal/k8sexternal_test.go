package k8sexternal

import (
	"iter"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

const objects = `
kind: List
items:
- {kind: Service, metadata: {name: inner}, spec: {clusterIP: 10.96.0.1}}
- {kind: Service, metadata: {name: gate}, spec: {clusterIP: 10.96.0.2, externalIPs: [203.0.113.1, "2001:db8::1"], ports: [{name: dns, port: 53}]}}
- {kind: EndpointSlice, metadata: {name: gate, labels: {kubernetes.io/service-name: gate}}, endpoints: [{addresses: [10.244.0.1]}]}
- kind: Service
  metadata: {name: cloud}
  spec: {clusterIP: 10.96.0.3, ports: [{name: https, port: 443}]}
  status: {loadBalancer: {ingress: [{hostname: lb.example.net}]}}
- {kind: Service, metadata: {name: pg}, spec: {clusterIP: None}}
- kind: EndpointSlice
  metadata: {name: pg, labels: {kubernetes.io/service-name: pg}}
  ports: [{name: sql, port: 5432}]
  endpoints: [{addresses: [10.244.0.20], hostname: pg-0}]
`

func outside(q *pipeline.Query) *pipeline.Answer {
	a := q.Answer("outside")
	if a.Repeatable = true; q.Type == dns.TypeA {
		a.Answer = []dns.RR{pipeline.AddressRecord(q.Name, 60, netip.MustParseAddr("198.18.0.1"))}
	}
	return a
}

// serve returns a server, and where it puts the records of the zone that an AXFR asks for.
func serve(t *testing.T, options string) (*plugintest.Server, *iter.Seq[dns.RR]) {
	path, transferred := filepath.Join(t.TempDir(), "objects.yaml"), new(iter.Seq[dns.RR])
	if err := os.WriteFile(path, []byte(objects), 0o600); err != nil {
		t.Fatal(err)
	}
	transfer := plugin.Directive{Name: "transfer", Parse: func(s *plugin.Setup) plugin.Builder {
		s.Settings.Addresses = []netip.Addr{netip.MustParseAddr("10.244.0.1")}
		return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
			return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
				if q.Type == dns.TypeAXFR {
					_, *transferred, _ = plugin.Find[plugin.ZoneSource](env)[0].Zone(q)
				}
				return next.Serve(q)
			}), nil
		}
	}}
	text := ". {\ntransfer\nk8s_external in-addr.arpa ext {\n" + options + "\n}\nkubernetes cluster.local\noutside\n}"
	return plugintest.NewOn(t, &plugin.Host{Objects: path}, text, transfer, Directive(), kubernetes.Directive(), plugintest.Stub("outside", outside)), transferred
}

func TestAnswers(t *testing.T) {
	const noName, noData = "NXDOMAIN aa; SOA", "NOERROR aa; SOA"
	soa := regexp.MustCompile(`ns \S+ \d+ IN SOA .*`)
	for options, answers := range map[string]map[string]string{
		"": {
			"A gate.default.ext":    "NOERROR aa; an gate.default.ext. 5 IN A 203.0.113.1",
			"AAAA gate.default.ext": "NOERROR aa; an gate.default.ext. 5 IN AAAA 2001:db8::1",
			"A cloud.default.ext":   "NOERROR aa; an cloud.default.ext. 5 IN CNAME lb.example.net.; an lb.example.net. 60 IN A 198.18.0.1",
			"SRV cloud.default.ext": "NOERROR aa; an cloud.default.ext. 5 IN SRV 0 100 443 lb.example.net.; ar lb.example.net. 60 IN A 198.18.0.1",
			"NS ext":                "NOERROR aa; an ext. 5 IN NS ns1.dns.ext.; ar ns1.dns.ext. 5 IN A 203.0.113.1; ar ns1.dns.ext. 5 IN AAAA 2001:db8::1",

			"PTR 1.113.0.203.in-addr.arpa": "NOERROR aa; an 1.113.0.203.in-addr.arpa. 5 IN PTR gate.default.ext.",
			"PTR 113.0.203.in-addr.arpa":   noData, "PTR 1.0.96.10.in-addr.arpa": noName,

			"TXT gate.default.ext": noData, "A default.ext": noData, "A dns.ext": noData, "A ext": noData, "SRV _dns._udp.gate.default.ext": noName,
			"A inner.default.ext": noName, "A pg.default.ext": noName, "A gone.ext": noName, "A ns2.dns.ext": noName, "A a.b.c.gate.default.ext": noName,
		},
		"headless\nttl 90\napex Meta": {
			"SRV _sql._tcp.pg.default.ext": "NOERROR aa; an _sql._tcp.pg.default.ext. 90 IN SRV 0 100 5432 pg-0.pg.default.ext.; ar pg-0.pg.default.ext. 90 IN A 10.244.0.20",
			"A pg-0.pg.default.ext":        "NOERROR aa; an pg-0.pg.default.ext. 90 IN A 10.244.0.20",
			"A ns1.meta.ext":               "NOERROR aa; an ns1.meta.ext. 90 IN A 203.0.113.1",
			"A _tcp.pg.default.ext":        noData, "A pg-1.pg.default.ext": noName, "A ns1.dns.ext": noName,
		},
		"fallthrough": {"A www.ext": "NOERROR; an www.ext. 60 IN A 198.18.0.1", "TXT gate.default.ext": noData},
	} {
		s, _ := serve(t, options)
		for question, want := range answers {
			if got := soa.ReplaceAllString(s.Ask(question).String(), "SOA"); got != want || !s.Ask(question).Replayed {
				t.Errorf("%s with %q is not replayed, or wrong:\n got %s\nwant %s", question, options, got, want)
			}
		}
	}
}

func TestTransfer(t *testing.T) {
	s, transferred := serve(t, "headless")
	s.Ask("AXFR ext", plugintest.TCP)
	var got []string
	for rr := range *transferred {
		got = append(got, strings.Join(slices.Delete(strings.Fields(rr.String()), 1, 3), " "))
	}
	want := []string{
		"ext. NS ns1.dns.ext.", "ns1.dns.ext. A 203.0.113.1", "ns1.dns.ext. AAAA 2001:db8::1",
		"cloud.default.ext. CNAME lb.example.net.", "_https._tcp.cloud.default.ext. SRV 0 100 443 lb.example.net.",
		"gate.default.ext. A 203.0.113.1", "gate.default.ext. AAAA 2001:db8::1", "gate.default.ext. SRV 0 50 53 gate.default.ext.",
		"_dns._tcp.gate.default.ext. SRV 0 50 53 gate.default.ext.",
		"pg.default.ext. A 10.244.0.20", "pg-0.pg.default.ext. A 10.244.0.20", "_sql._tcp.pg.default.ext. SRV 0 100 5432 pg-0.pg.default.ext.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestProblems(t *testing.T) {
	for lines, want := range map[string]string{
		"k8s_external ext":                                "needs the kubernetes directive in the same server block",
		"kubernetes\nk8s_external {\napex a..b\n}":        `"a..b" is not a DNS label`,
		"kubernetes\nk8s_external {\nttl 4000\n}":         "3600",
		"kubernetes\nk8s_external one\nk8s_external more": "warning: Corefile:3: k8s_external: its zones are replaced by those at Corefile:4",
	} {
		if got := plugintest.Problems(". {\n"+lines+"\n}", Directive(), kubernetes.Directive()); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
