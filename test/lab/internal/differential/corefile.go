package differential

import (
	"fmt"
	"slices"
	"strings"
)

// The zones that directives are given, each its own, so that an excuse can tell whose answer it is looking at.
const (
	externalZone  = "lb.example.org"
	fileZone      = "corp.test"
	templateName  = "kube." + externalZone
	rewrittenZone = "old.test"
	stubZone      = "consul"
)

// corefile gives kubernetes, mostly forward, and a few of the other directives in any order.
func (g *generator) corefile() string {
	for _, label := range []string{"www", "cname", "v4only", "nxdomain", "servfail", "refused", "ttl-3600", "big-3", "big-60"} {
		g.know(label + ".example." + g.pick("com", "org", "net"))
	}
	directives := []string{g.kubernetes(), g.maybe(2, g.cache())}
	if !g.oneIn(8) {
		directives = append(directives, g.forward())
	}
	for _, directive := range []func() string{g.external, g.hosts, g.file, g.rewrite, g.rewrite, g.template, g.acl, g.small} {
		if g.oneIn(3) {
			directives = append(directives, directive())
		}
	}
	g.random.Shuffle(len(directives), func(i, j int) { directives[i], directives[j] = directives[j], directives[i] })
	return g.maybe(6, g.view()) + block(".:53", directives...) + "\n" + g.maybe(3, g.stub())
}

// block leaves out empty lines, and the braces where none is left.
func block(head string, lines ...string) string {
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	if len(lines) == 0 {
		return head
	}
	return head + " {\n    " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n    ") + "\n}"
}

func (g *generator) kubernetes() string {
	return block("kubernetes "+g.domain+g.pick(" in-addr.arpa ip6.arpa", " in-addr.arpa ip6.arpa", " 10.96.0.0/16", ""),
		g.maybe(2, "pods "+g.pick("insecure", "verified", "disabled")),
		g.maybe(2, "ttl "+g.pick("10", "30", "600")),
		g.maybe(2, "fallthrough"+g.pick("", " in-addr.arpa ip6.arpa")),
		g.maybe(4, "endpoint_pod_names"),
		g.maybe(4, g.pick("namespaces shop data", "namespace_labels team=shop", "namespace_labels team in (shop,data)")),
		g.maybe(8, "labels tier=front"),
		g.maybe(4, g.pick("ignore empty_service", "ignore empty_service", "noendpoints")))
}

func (g *generator) forward() string {
	return block("forward . "+g.pick("/etc/resolv.conf", "10.250.0.54", "10.250.0.55 10.250.0.53"),
		"policy sequential", g.maybe(4, g.pick("force_tcp", "prefer_udp")), g.maybe(6, "except example.net"), g.maybe(4, "max_concurrent 1000"))
}

func (g *generator) cache() string {
	return block("cache"+g.pick("", " 30", " 120"),
		g.maybe(4, "success 2048 60 20"), g.maybe(4, "denial 1024 15"), g.maybe(4, "disable "+g.pick("success ", "denial ")+g.domain))
}

func (g *generator) external() string {
	for _, service := range []string{"ingress-nginx-controller", "boundary-worker", "cloud-lb"} {
		g.know(service+".infra-system."+externalZone, "A", "SRV")
	}
	g.know("_https._tcp.ingress-nginx-controller.infra-system."+externalZone, "SRV")
	g.know("_proxy._tcp.boundary-worker.infra-system."+externalZone, "SRV")
	g.know("_sql._tcp.pg.data."+externalZone, "SRV")
	g.know("pg.data."+externalZone, "A")
	return block("k8s_external "+externalZone, g.maybe(3, "ttl 60"), g.maybe(3, "headless"), g.maybe(3, "fallthrough"))
}

func (g *generator) hosts() string {
	for _, name := range []string{"nas.home.test", "printer.home.test", "pinned.example.com"} {
		g.know(name, "A", "AAAA")
	}
	g.knowAddress("192.0.2.7")
	return block("hosts", "192.0.2.7 nas.home.test printer.home.test", "2001:db8::7 nas.home.test", "192.0.2.8 pinned.example.com",
		g.maybe(2, "ttl 120"), g.maybe(4, "no_reverse"), "fallthrough")
}

func (g *generator) file() string {
	zone := "@ 300 SOA ns ops 1 3600 600 86400 60\n@ 300 NS ns\nns 300 A 192.0.2.53\n"
	g.know(fileZone, "SOA", "NS")
	for _, record := range []string{
		"app A 192.0.2.1", "app A 192.0.2.2", "app AAAA 2001:db8::1", "www CNAME app", "out CNAME www.example.com.", "dangling CNAME gone",
		"mail MX 10 app", "_ldap._tcp SRV 0 5 389 app", "deep.under.here TXT hello", "*.dev A 192.0.2.9", "*.alias CNAME app", "east NS ns.example.net.",
	} {
		fields := strings.Fields(record)
		g.know(strings.Replace(fields[0], "*", "any", 1)+"."+fileZone, fields[1])
		if !g.oneIn(4) {
			zone += strings.Replace(record, " ", " 60 ", 1) + "\n"
		}
	}
	g.addFile("corp.zone", zone)
	return "file corp.zone " + fileZone
}

func (g *generator) rewrite() string {
	for _, label := range []string{"web", "web.shop", "pg.data", "gone"} {
		g.know(label+"."+rewrittenZone, "A")
	}
	g.know("_http._tcp.web.shop."+rewrittenZone, "SRV")
	g.know("_sql._tcp.pg.data."+rewrittenZone, "SRV")
	return "rewrite " + g.pick("", "stop ", "continue ") + g.pick(
		"name exact web."+rewrittenZone+" web.shop.svc."+g.domain,
		"name suffix ."+rewrittenZone+" .svc."+g.domain+g.maybe(2, " answer auto"),
		`name regex (.*)\.old\.test {1}.example.com`+g.maybe(2, " answer auto"),
		`ttl regex .*\.example\.com 45`,
		"rcode suffix example.org. REFUSED SERVFAIL",
		"edns0 local set 0xffee tag")
}

func (g *generator) template() string {
	g.know(templateName, "A", "AAAA")
	g.know("ip-10-1-2-3.nodes.test", "A", "AAAA")
	return g.pick(
		block("template IN A "+templateName, `answer "{{ .Name }} 60 IN A 203.0.113.5"`, "fallthrough"),
		block("template IN A nodes.test", `match ^ip-10-(?P<b>\d+)-(?P<c>\d+)-(?P<d>\d+)[.]nodes[.]test[.]$`,
			`answer "{{ .Name }} 60 IN A 10.{{ .Group.b }}.{{ .Group.c }}.{{ .Group.d }}"`, "fallthrough"),
		block("template ANY AAAA example.com", "rcode NOERROR"),
		block("template ANY ANY example.net", "rcode NXDOMAIN"))
}

func (g *generator) acl() string {
	return block("acl"+g.pick("", " example.com", " "+g.domain),
		g.pick("block", "filter")+g.pick(" type AAAA", " net 10.244.0.16/28", " type SRV TXT net 10.244.0.10"))
}

// small gives a directive that needs no names of its own.
func (g *generator) small() string {
	g.know("localhost")
	return g.pick("loadbalance", "errors", "log", "metadata", "minimal", "any", "local", "bufsize 1232", "nsid lab", "prometheus :9153",
		block("header", "response set ra"), "dns64 64:ff9b::/96")
}

func (g *generator) stub() string {
	g.know("db.service."+stubZone, "TXT")
	return block(stubZone+":53", g.maybe(2, "cache 30"), "forward . 10.250.0.55") + "\n"
}

func (g *generator) view() string {
	expression := g.pick("incidr(client_ip(), '10.244.0.16/28')", "type() == 'MX'", "proto() == 'tcp' && name() endsWith 'example.com.'")
	return fmt.Sprintln(block(".:53", block("view other", "expr "+expression), "forward . 10.250.0.54"))
}
