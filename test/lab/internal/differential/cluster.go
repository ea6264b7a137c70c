package differential

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"
)

// cluster gives Services of every kind, to stand beside the fixture's.
func (g *generator) cluster() string {
	g.know(g.domain, "SOA")
	g.know("dns-version."+g.domain, "TXT")
	for _, name := range []string{"web.shop", "dual.shop", "payments.shop", "db.shop", "pg.data", "pg-0.pg.data", "workers.data", "idle.data"} {
		g.know(name+".svc."+g.domain, "A", "SRV")
	}
	for _, name := range []string{"_http._tcp.web.shop", "_http._tcp.dual.shop", "_sql._tcp.pg.data", "_grpc._tcp.workers.data"} {
		g.know(name+".svc."+g.domain, "SRV")
	}
	for _, name := range []string{"10-244-0-10.shop.pod", "10-244-0-20.data.pod", "10-9-9-9.shop.pod", "10-244-0-10.nowhere.pod"} {
		g.know(name+"."+g.domain, "A")
	}
	for _, name := range []string{"shop.svc", "empty.svc", "nowhere.svc", "shop.pod", "svc", "pod"} {
		g.know(name+"."+g.domain, "A")
	}
	var documents []string
	for n := range 3 + g.random.IntN(5) {
		documents = append(documents, g.service(n+1)...)
	}
	return strings.Join(documents, "\n---\n") + "\n"
}

func (g *generator) knowAddress(ip string) {
	name, _ := dns.ReverseAddr(ip) // The generator writes only valid addresses.
	g.know(strings.TrimSuffix(name, "."), "PTR")
}

// service gives Service n and its slices.
func (g *generator) service(n int) (documents []string) {
	name, namespace, tier := fmt.Sprint("app-", n), g.pick("shop", "data", "infra-system"), g.pick("front", "back")
	host := name + "." + namespace + ".svc." + g.domain
	g.know(host, "A", "AAAA", "SRV")
	g.know(name+"."+namespace+"."+externalZone, "A")
	g.know("_http._tcp."+name+"."+namespace+"."+externalZone, "SRV")
	head := fmt.Sprintf("kind: Service\nmetadata: {name: %s, namespace: %s, labels: {tier: %s}}\n", name, namespace, tier)
	if g.oneIn(5) {
		target := g.pick("www.example.com", "cname.example.org", "nxdomain.example.com", "web.shop.svc."+g.domain, "gone.shop.svc."+g.domain)
		return []string{head + "spec: {type: ExternalName, externalName: " + target + "}"}
	}

	ports := g.pick("[{port: 80}]", "[{name: http, port: 80}]", "[{name: http, port: 80}, {name: dns, port: 53, protocol: UDP}]")
	g.know("_http._tcp."+host, "SRV")
	g.know("_dns._udp."+host, "SRV")
	labels := fmt.Sprintf("kubernetes.io/service-name: %s, tier: %s", name, tier)
	ip, ip6, dualStack := fmt.Sprint("10.96.20.", n), fmt.Sprint("fd00:96::200", n), g.oneIn(3)
	spec := "clusterIP: " + ip
	switch {
	case g.oneIn(2):
		spec, labels = "clusterIP: None", labels+`, service.kubernetes.io/headless: ""`
	case dualStack:
		spec += fmt.Sprintf(", ipFamilyPolicy: RequireDualStack, clusterIPs: [%s, %q]", ip, ip6)
		g.knowAddress(ip6)
	case g.oneIn(2):
		spec += fmt.Sprintf(", externalIPs: [203.0.113.%d]", 100+n)
	}
	g.knowAddress(ip)
	documents = append(documents, fmt.Sprintf("%sspec: {%s, ports: %s}", head, spec, ports))

	for slice := range g.random.IntN(3) {
		family, format := "IPv4", "10.245.%d.%d"
		if dualStack && slice == 1 {
			family, format = "IPv6", "fd00:245::%d:%d"
		}
		var endpoints []string
		for i := range g.random.IntN(4) {
			id := 10*slice + i + 1
			endpoints = append(endpoints, g.endpoint(fmt.Sprintf(format, n, id), id, host))
		}
		documents = append(documents, fmt.Sprintf(
			"kind: EndpointSlice\nmetadata: {name: %s-%d, namespace: %s, labels: {%s}}\naddressType: %s\nports: %s\nendpoints: [%s]",
			name, slice, namespace, labels, family, ports, strings.Join(endpoints, ", ")))
	}
	return documents
}

func (g *generator) endpoint(ip string, id int, service string) string {
	hostname, pod := fmt.Sprint("member-", id), fmt.Sprint("pod-", id)
	qtype := "A"
	if strings.Contains(ip, ":") {
		qtype = "AAAA"
	}
	for _, label := range []string{hostname, pod, strings.NewReplacer(".", "-", ":", "-").Replace(ip)} {
		g.know(label+"."+service, qtype)
	}
	g.knowAddress(ip)
	return fmt.Sprintf("{addresses: [%q]%s%s%s}", ip,
		g.maybe(2, ", hostname: "+hostname), g.maybe(2, ", targetRef: {kind: Pod, name: "+pod+"}"),
		g.pick("", ", conditions: {ready: true}", ", conditions: {ready: true}", ", conditions: {ready: false}"))
}
