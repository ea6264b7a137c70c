package kubernetes

import (
	"fmt"
	"iter"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/metadata"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// outside has an A record and a TXT record for every name.
func outside(q *pipeline.Query) *pipeline.Answer {
	a := q.Answer("outside")
	if a.Repeatable = true; q.Type == dns.TypeA {
		a.Answer = []dns.RR{pipeline.AddressRecord(q.Name, 60, netip.MustParseAddr("198.18.0.1"))}
	} else {
		a.Answer = []dns.RR{&dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, 60), Txt: []string{"outside"}}}
	}
	return a
}

type server struct {
	*plugintest.Server
	t     testing.TB
	stage *stage
	// probe, if set, answers in place of the stage.
	probe pipeline.HandlerFunc
}

// serve runs the directive on the sample cluster and the test's own objects.
func serve(t testing.TB, zones string, options ...string) *server {
	t.Helper()
	folder := t.TempDir()
	for _, file := range []string{"../../demo/cluster.yaml", "testdata/more.yaml"} {
		text, err := os.ReadFile(file)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(folder, filepath.Base(file)), text, 0o600))
	}
	return serveOn(t, &plugin.Host{Objects: folder}, zones, options...)
}

func serveOn(t testing.TB, host *plugin.Host, zones string, options ...string) *server {
	t.Helper()
	s := &server{t: t}
	probe := plugin.Directive{Name: "probe", Parse: func(setup *plugin.Setup) plugin.Builder {
		setup.Settings.AnyClass, setup.Settings.Addresses = true, []netip.Addr{netip.MustParseAddr("10.244.0.1")}
		return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
			s.stage = plugin.Find[*stage](env)[0]
			return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
				if s.probe != nil {
					return s.probe(q)
				}
				return next.Serve(q)
			}), nil
		}
	}}
	text := fmt.Sprintf(". {\nmetadata\nprobe\nkubernetes %s {\n%s\n}\noutside\n}", zones, strings.Join(options, "\n"))
	s.Server = plugintest.NewOn(t, host, text, metadata.Directive(), probe, Directive(), plugintest.Stub("outside", outside))
	return s
}

// The short forms that brief gives to replies.
const (
	noName  = "NXDOMAIN"
	noData  = "NODATA"
	foreign = `TXT "outside"`
)

// brief gives the type and data of each record, with the owners of additional ones.
func brief(r plugintest.Reply) string {
	if len(r.Answer) == 0 && (r.Rcode != dns.RcodeSuccess || len(r.Ns) == 1 && r.Authoritative) {
		return strings.Replace(dns.RcodeToString[r.Rcode], "NOERROR", noData, 1)
	}
	var parts []string
	for _, rr := range r.Answer {
		parts = append(parts, strings.Join(strings.Fields(rr.String())[3:], " "))
	}
	for _, rr := range r.Extra {
		parts = append(parts, "+"+rr.Header().Name+" "+strings.Fields(rr.String())[4])
	}
	return strings.ReplaceAll(strings.Join(parts, ", "), ".svc.cluster.local.", "")
}

// expect asks twice, and wants the second reply to be a replay. A question may end in "~" for ".svc.cluster.local".
func (s *server) expect(question, want string, options ...plugintest.Option) {
	s.t.Helper()
	question = strings.Replace(question, "~", ".svc.cluster.local", 1)
	first, second := s.Ask(question, options...), s.Ask(question, options...)
	if got := brief(first); got != want || first.String() != second.String() || !second.Replayed {
		s.t.Errorf("%s:\n got %s (replayed: %t)\nwant %s", question, got, second.Replayed, want)
	}
}

func reverse(address string) string {
	name, _ := dns.ReverseAddr(address)
	return "PTR " + name
}

const usualZones = "cluster.local in-addr.arpa ip6.arpa"

func TestAnswers(t *testing.T) {
	type answers map[string]string
	for name, c := range map[string]struct {
		options string
		want    answers
	}{
		"cluster IPs": {"", answers{
			"A WEB.shop~": "A 10.96.1.1", "AAAA web.shop~": noData, "TXT web.shop~": noData, "AAAA api.shop~": "AAAA fd00:96::2",
			"A gone.shop~": noName, "A web.gone~": noName, `A web\.shop~`: noName, "A a.b.c.web.shop~": noName, "A web.cluster.local": noName,
			"A 10-244-0-10.web.shop~": "A 10.244.0.10", "A web-a.web.shop~": noName, "TXT example.com": foreign,
		}},
		"headless": {"", answers{
			"A pg.data~": "A 10.244.0.20, A 10.244.0.21", "A pg-1.pg.data~": "A 10.244.0.21", "A pg-2.pg.data~": noName,
			"A 10-244-0-20.pg.data~": noName, "A hosted.data~": "CNAME db.example.com., A 198.18.0.1",
		}},
		"SRV": {"", answers{
			"SRV _grpc._tcp.api.shop~":  "SRV 0 50 9000 api.shop, +api.shop 10.96.1.2, +api.shop fd00:96::2",
			"SRV _sql._tcp.pg.data~":    "SRV 0 50 5432 pg-0.pg.data, SRV 0 50 5432 pg-1.pg.data, +pg-0.pg.data 10.244.0.20, +pg-1.pg.data 10.244.0.21",
			"SRV kube-dns.kube-system~": "SRV 0 50 53 kube-dns.kube-system, +kube-dns.kube-system 10.96.0.10",
			"SRV _http._udp.web.shop~":  noName, "SRV 10-244-0-1.kube-dns.kube-system~": noData,
		}},
		"aliases": {"", answers{
			"A payments.shop~": "CNAME pay.example.com., A 198.18.0.1", "CNAME payments.shop~": "CNAME pay.example.com.",
			"MX payments.shop~": "CNAME pay.example.com., " + foreign, "A x.payments.shop~": noName,
			"A db.shop~": "CNAME pg.data, A 10.244.0.20, A 10.244.0.21", "AAAA db.shop~": "CNAME pg.data",
		}},
		"names with names below": {"", answers{
			"A svc.cluster.local": noData, "TXT shop~": noData, "A gone~": noName, "A dns.cluster.local": noData, "A dns-version.cluster.local": noData,
			"A _tcp.web.shop~": noData, "A _udp.web.shop~": noName, "A tcp.web.shop~": noName, "A _tcp.pg.data~": noData,
			"PTR 96.10.in-addr.arpa": noData, "PTR 0.244.10.in-addr.arpa": noData, "PTR 97.10.in-addr.arpa": noName,
			"NS d.f.ip6.arpa": noData, "NS e.f.ip6.arpa": noName, "A 1.1.96.10.in-addr.arpa": noData, "A svc.in-addr.arpa": noName,
		}},
		"apex": {"", answers{
			"NS cluster.local": "NS kube-dns.kube-system, +kube-dns.kube-system 10.96.0.10", "A cluster.local": noData,
			"A ns.dns.cluster.local": "A 10.96.0.10", "TXT dns-version.cluster.local": `TXT "1.1.0"`, "AXFR cluster.local": "REFUSED",
		}},
		"reverse": {"", answers{
			reverse("10.96.1.1"): "PTR web.shop", reverse("fd00:96::2"): "PTR api.shop", reverse("10.244.0.10"): "PTR 10-244-0-10.web.shop",
			reverse("10.244.0.22"): noName, reverse("203.0.113.10"): noName, "PTR 300.1.96.10.in-addr.arpa": noName,
		}},
		"fallthrough": {"fallthrough in-addr.arpa data.svc.cluster.local", answers{
			reverse("10.96.1.1"): "PTR web.shop", reverse("10.9.9.9"): foreign, "SOA 10.in-addr.arpa": foreign,
			"TXT gone.data~": foreign, "TXT pg.data~": noData, "TXT gone.shop~": noName,
		}},
		"pods disabled": {"", answers{"A 10-244-0-10.shop.pod.cluster.local": noName, "A shop.pod.cluster.local": noName}},
		"pods insecure": {"pods insecure", answers{
			"A 1-2-3-4.shop.pod.cluster.local": "A 1.2.3.4", "AAAA fd00--1.shop.pod.cluster.local": "AAAA fd00::1",
			"A 1-2-3-4.gone.pod.cluster.local": noName, "A 1-2-3.shop.pod.cluster.local": noName, "A shop.pod.cluster.local": noData,
		}},
		"pods verified": {"pods verified", answers{
			"A 10-244-0-30.data.pod.cluster.local": "A 10.244.0.30", "AAAA fd00-244--30.data.pod.cluster.local": "AAAA fd00:244::30",
			"A 10-244-0-30.shop.pod.cluster.local": noName, "A 1-2-3-4.shop.pod.cluster.local": noName,
		}},
		"endpoint_pod_names": {"endpoint_pod_names", answers{"A web-a.web.shop~": "A 10.244.0.10", reverse("10.244.0.11"): "PTR web-b.web.shop"}},
		"noendpoints": {"noendpoints", answers{
			"A web.shop~": "A 10.96.1.1", "A pg.data~": noName, "NS cluster.local": "NS ns.dns.cluster.local., +ns.dns.cluster.local. 10.244.0.1",
		}},
		"ignore":           {"ignore empty_service", answers{"A web.shop~": "A 10.96.1.1", "A api.shop~": noName, "CNAME db.shop~": "CNAME pg.data"}},
		"namespaces":       {"namespaces data", answers{"A web.shop~": noName, reverse("10.96.1.1"): noName, "PTR 96.10.in-addr.arpa": noName, "A data~": noData}},
		"namespace_labels": {"namespace_labels team=data", answers{"A web.shop~": noName, reverse("10.244.0.10"): noName, reverse("10.244.0.20"): "PTR pg-0.pg.data"}},
		"labels":           {"labels app!=web", answers{"A web.shop~": noName, "A api.shop~": "A 10.96.1.2"}},
		"zonal": {"zonal", answers{
			"A south.pin._zone.pg.data~": "A 10.244.0.21", "A a.b.pin._zone.pg.data~": noData, "A west.prefer._zone.pg.data~": "A 10.244.0.20, A 10.244.0.21",
			"A north.near._zone.pg.data~": noName, "A north.pin._zone.web.shop~": noName, "A pin._zone.pg.data~": noData, "A _zone.pg.data~": noData,
		}},
		"multicluster": {"multicluster clusterset.local", answers{
			"A web.shop.svc.clusterset.local": "A 10.112.0.1", "A api.shop.svc.clusterset.local": noName, "A pg.data~": "A 10.244.0.20, A 10.244.0.21",
			"A pg.data.svc.clusterset.local": "A 10.1.0.20", "A pg-0.east.pg.data.svc.clusterset.local": "A 10.1.0.20",
			"A pg-0.pg.data.svc.clusterset.local": noName, "A pg-0.west.pg.data.svc.clusterset.local": noName, "A east.pg.data.svc.clusterset.local": noData,
			"SRV _sql._tcp.pg.data.svc.clusterset.local": "SRV 0 100 5432 pg-0.east.pg.data.svc.clusterset.local., +pg-0.east.pg.data.svc.clusterset.local. 10.1.0.20",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, usualZones+" clusterset.local", c.options)
			for question, want := range c.want {
				s.expect(question, want)
			}
		})
	}
}

func TestTheRootAsZone(t *testing.T) {
	s := serve(t, ".", "fallthrough")
	for question, want := range map[string]string{"A web.shop.svc": "A 10.96.1.1", reverse("10.96.1.1"): "PTR web.shop.svc.", "TXT example.com": foreign} {
		s.expect(question, want)
	}
}

func TestTTLs(t *testing.T) {
	s := serve(t, usualZones, "ttl 3600")
	s.Expect("A web.shop.svc.cluster.local", "NOERROR aa; an web.shop.svc.cluster.local. 3600 IN A 10.96.1.1")
	s.Expect("A gone.cluster.local", fmt.Sprintf(
		"NXDOMAIN aa; ns cluster.local. 300 IN SOA ns.dns.cluster.local. hostmaster.cluster.local. %d 7200 1800 86400 3600", s.stage.catalog.Created().Unix()))
}

func TestOtherClassesGetNoRecords(t *testing.T) {
	serve(t, usualZones).expect("A web.shop~", "REFUSED", plugintest.Class(dns.ClassCHAOS))
}

func TestALoopOfAliasesEnds(t *testing.T) {
	if got := brief(serve(t, usualZones).Ask("A ping.shop.svc.cluster.local")); got != "CNAME pong.shop, CNAME ping.shop" {
		t.Errorf("got %s", got)
	}
}

func endpoints(service, namespace string, first netip.Addr, count int) *cluster.Object {
	o := &cluster.Object{
		Kind: cluster.EndpointSlices, Namespace: namespace, Name: service + "-1",
		Labels: []cluster.Label{{Key: cluster.ServiceLabel, Value: service}}, Ports: []cluster.Port{{Name: "http", Protocol: "TCP", Number: 80}},
	}
	for address := first; len(o.Endpoints) < count; address = address.Next() {
		o.Endpoints = append(o.Endpoints, cluster.Endpoint{Host: cluster.Host{Address: address}})
	}
	return o
}

func TestChangesEndJustTheRepliesThatTheyTouch(t *testing.T) {
	s := serve(t, usualZones, "ignore empty_service")
	store := s.stage.catalog.Store
	s.expect("A web.shop~", "A 10.96.1.1")
	s.expect("A 10-0-0-1.web.shop~", noName)
	s.expect(reverse("10.0.0.1"), noName)

	moved := endpoints("web", "shop", netip.MustParseAddr("10.0.0.1"), 1)
	store.Put(moved)
	if !s.Ask("A web.shop.svc.cluster.local").Replayed {
		t.Error("a change of endpoints ended the reply for the cluster IP")
	}
	s.expect("A 10-0-0-1.web.shop~", "A 10.0.0.1")
	s.expect(reverse("10.0.0.1"), "PTR 10-0-0-1.web.shop")

	store.Delete(moved)
	s.expect("A web.shop~", noName)
	s.expect(reverse("10.96.1.1"), "PTR web.shop")
	store.Delete(&cluster.Object{Kind: cluster.Namespaces, Name: "shop"})
	s.expect(reverse("10.96.1.1"), noName)
}

func TestTheSerialRisesAfterAChange(t *testing.T) {
	s := serve(t, usualZones)
	serial := func() uint32 { return s.Ask("SOA cluster.local").Answer[0].(*dns.SOA).Serial }
	before := serial()
	s.stage.catalog.Put(&cluster.Object{Kind: cluster.Namespaces, Name: "new"})
	plugintest.Eventually(t, "the serial has risen", func() bool { return serial() > before })
}

// textProbe answers with what read says.
func textProbe(read func(q *pipeline.Query) string) pipeline.HandlerFunc {
	return func(q *pipeline.Query) *pipeline.Answer {
		a := q.Authoritative("probe", dns.RcodeSuccess)
		a.Answer = []dns.RR{&dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, 0), Txt: []string{read(q)}}}
		return a
	}
}

func TestMetadata(t *testing.T) {
	s := serve(t, "cluster.local clusterset.local", "pods verified", "zonal", "multicluster clusterset.local")
	s.probe = textProbe(func(q *pipeline.Query) string {
		var found []string
		for label := range strings.FieldsSeq(
			"kind namespace service endpoint cluster port-name protocol zone parse-error client-namespace client-pod-name client-label/app") {
			if value, _ := q.Metadata("kubernetes/" + label); value != "" {
				found = append(found, label+"="+value)
			}
		}
		return strings.Join(found, " ")
	})
	s.expect("TXT _a._tcp.b.c~", `TXT "kind=svc namespace=c service=b port-name=a protocol=tcp"`)
	s.expect("TXT a.east.b.c.svc.clusterset.local", `TXT "kind=svc namespace=c service=b endpoint=a cluster=east"`)
	s.expect("TXT x.y.pin._zone.b.c~", `TXT "kind=svc namespace=c service=b zone=x.y"`)
	s.expect("TXT x.cluster.local", `TXT "parse-error=invalid query name"`)
	s.expect("TXT example.com", `TXT ""`)
	s.expect("TXT example.com", `TXT "client-namespace=shop client-pod-name=web-a client-label/app=web"`, plugintest.From("10.244.0.10"))
	s.expect("TXT example.com", `TXT "client-namespace=data client-pod-name=dual"`, plugintest.From("fd00:244::30"))
}

func TestSearchPathsAreReplayedForAWholeNamespace(t *testing.T) {
	s := serve(t, usualZones, "pods verified")
	s.stage.hostSearch = []string{"corp.test."}
	s.probe = textProbe(func(q *pipeline.Query) string { return strings.Join(s.stage.SearchPath(q), " ") })
	const question, path = "TXT example.com.shop.svc.cluster.local", `TXT "shop svc.cluster.local. cluster.local. corp.test."`
	s.expect(question, path, plugintest.From("10.244.0.10"))
	if !s.Ask(question, plugintest.From("10.244.0.11")).Replayed {
		t.Error("another Pod of the namespace got no replay")
	}
	s.expect(question, `TXT ""`, plugintest.From("10.244.0.20"))
	s.expect(question, `TXT ""`, plugintest.From("10.9.9.9"))
	s.expect(question, path, plugintest.From("10.244.0.10"))
	s.stage.catalog.Delete(&cluster.Object{Kind: cluster.Pods, Namespace: "shop", Name: "web-a"})
	s.expect(question, `TXT ""`, plugintest.From("10.244.0.10"))
}

func TestTransfersHoldWhatQueriesGet(t *testing.T) {
	s := serve(t, "cluster.local clusterset.local 10.244.0.0/16", "multicluster clusterset.local", "namespaces shop data")
	for apex, want := range map[string]int{"cluster.local": 21, "clusterset.local": 6, "244.10.in-addr.arpa": 4} {
		var records iter.Seq[dns.RR]
		s.probe = func(q *pipeline.Query) *pipeline.Answer {
			soa, all, err := s.stage.Zone(q)
			if records = all; err != nil || soa == nil || soa.Hdr.Name != q.Name {
				t.Errorf("%s: got %v, %v", apex, soa, err)
			}
			return q.Fail(dns.RcodeRefused, nil)
		}
		s.Ask("AXFR " + apex)
		s.probe = nil
		count := 0
		for rr := range records {
			header := rr.Header()
			if header.Rrtype == dns.TypeNS || strings.HasPrefix(header.Name, "kube-dns.") {
				continue
			}
			count++
			line := strings.Join(strings.Fields(rr.String()), " ")
			if reply := s.Ask(dns.TypeToString[header.Rrtype]+" "+header.Name, plugintest.TCP); !strings.Contains(reply.String(), line) {
				t.Errorf("the transfer has %s, but a query gets %s", line, reply)
			}
		}
		if count != want {
			t.Errorf("%s has %d records, want %d", apex, count, want)
		}
	}
}

func FuzzNames(f *testing.F) {
	for _, labels := range []string{"web.shop.svc", "_a._b.pg.data.svc", "a.pin._zone.pg.data.svc", "x.1-2-3-4.shop.pod", `a\.b.svc`, "1.96.10"} {
		f.Add(labels, dns.TypeSRV)
	}
	f.Fuzz(func(t *testing.T, labels string, qtype uint16) {
		s := serve(t, usualZones+" clusterset.local", "pods insecure", "zonal", "multicluster clusterset.local")
		for _, apex := range s.stage.zones {
			q := plugintest.NewQuery("A " + labels + "." + apex)
			if packet, err := q.Pack(); err != nil || new(dns.Msg).Unpack(packet) != nil {
				continue
			}
			q.Question[0].Qtype = qtype
			if reply := s.Send(q)(); reply.Msg != nil && reply.Rcode == dns.RcodeServerFailure {
				t.Errorf("%v failed: %s", q.Question[0], s.Log())
			}
		}
	})
}

// BenchmarkStage measures the first answer to a question, without the packing and the reply table.
func BenchmarkStage(b *testing.B) {
	s := serve(b, usualZones)
	s.stage.catalog.Put(&cluster.Object{Kind: cluster.Services, Namespace: "data", Name: "big", Type: cluster.Headless})
	for i := range 50 {
		slice := endpoints("big", "data", netip.AddrFrom4([4]byte{10, 1, byte(i), 1}), 100)
		slice.Name += fmt.Sprint(i)
		s.stage.catalog.Put(slice)
	}
	for name, question := range map[string]string{
		"Service": "A web.shop~", "denial": "A example.com.shop~", "reverse": reverse("10.1.25.50"),
		"one of 5000": "A 10-1-49-100.big.data~", "A of 5000": "A big.data~", "SRV of 5000": "SRV _http._tcp.big.data~",
	} {
		b.Run(name, func(b *testing.B) {
			s.probe = func(q *pipeline.Query) *pipeline.Answer {
				b.ReportAllocs()
				for b.Loop() {
					*q.Reuse = pipeline.Reuse{}
					s.stage.Serve(q)
				}
				return q.Fail(dns.RcodeRefused, nil)
			}
			s.Ask(strings.Replace(question, "~", ".svc.cluster.local", 1))
		})
	}
}
