package directives

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
)

// Unsupported returns the directives of CoreDNS that keeldns does not have.
func Unsupported() []string {
	return strings.Fields(`azure clouddns dnssec erratic etcd geoip grpc grpc_server https https3 nomad on proxyproto quic
		route53 secondary sign trace tsig`)
}

// homes gives the directives that take an option, for options that people leave outside their block.
var homes = map[string]string{
	"pods": "kubernetes", "endpoint_pod_names": "kubernetes", "namespaces": "kubernetes", "noendpoints": "kubernetes",
	"endpoint": "kubernetes", "kubeconfig": "kubernetes", "labels": "kubernetes", "ignore": "kubernetes",
	"fallthrough": "kubernetes, hosts or template", "ttl": "kubernetes or hosts", "lameduck": "health",
	"max_concurrent": "forward", "policy": "forward", "force_tcp": "forward", "prefer_udp": "forward", "except": "forward",
	"health_check": "forward", "max_fails": "forward", "expire": "forward", "tls_servername": "forward",
	"success": "cache", "denial": "cache", "prefetch": "cache", "serve_stale": "cache", "disable": "cache",
	"class": "log", "consolidate": "errors", "match": "template", "answer": "template or rewrite", "rcode": "template",
}

// relatives gives the way out for names that are no directive of CoreDNS, but have one that does their job.
var relatives = map[string]string{
	"metrics":     `write "prometheus"`,
	"alternate":   `write two "forward" lines, and give the first the option "next RCODE"`,
	"fallback":    `write two "forward" lines, and give the first the option "next RCODE"`,
	"fanout":      `write "forward", which asks one upstream at a time`,
	"k8s_gateway": `run it as a server of its own and forward its zones to that; for LoadBalancer Services there is "k8s_external"`,
	"records":     `put the records in a zone file for "file", or use "hosts" or "template"`,
}

// explain reports a line whose first word is no directive.
func explain(d corefile.Directive, report *corefile.Report) {
	var names []string
	for _, directive := range All() {
		names = append(names, directive.Name)
	}
	unknown := func() *corefile.Problem { return report.Errorf(d.Pos, "unknown directive %q", d.Name) }
	switch nearest := corefile.Nearest(d.Name, append(names, "import")); {
	case d.Name == "proxy":
		report.Errorf(d.Pos, "proxy was removed in CoreDNS 1.5").Hint("%s", replaceProxy(d))
	case d.Name == "upstream":
		report.Errorf(d.Pos, "upstream is no longer needed").Hint("delete the line")
	case d.Name == "federation":
		report.Errorf(d.Pos, "federation was removed in CoreDNS 1.7").Hint(`delete it; the multicluster option of kubernetes took its place`)
	case slices.Contains(Unsupported(), d.Name):
		report.Errorf(d.Pos, "the CoreDNS directive %s is not supported", d.Name).
			Hint("remove it, or keep a CoreDNS for these zones and forward to that")
	case homes[d.Name] != "":
		report.Errorf(d.Pos, "%s is an option, and stands outside its block", d.Name).Hint("move it between the braces of %s", homes[d.Name])
	case strings.HasPrefix(d.Name, "//") || strings.HasPrefix(d.Name, "/*") || strings.HasPrefix(d.Name, ";"):
		unknown().Hint(`start a comment with "#"`)
	case d.Name == "":
		report.Errorf(d.Pos, "the line starts with an empty word").Hint("remove it")
	case isAddress(d.Name):
		report.Errorf(d.Pos, "the address %s is no directive", d.Name).Hint("move the line between the braces of hosts, or to the end of a forward line")
	case d.LooksLikeServerBlock() && nearest == "":
		report.Errorf(d.Pos, "the server block %s stands inside another", d.Name).Hint(`close the one above with "}"`)
	case relatives[d.Name] != "":
		unknown().Hint("%s", relatives[d.Name])
	case nearest != "":
		unknown().Hint("did you mean %q?", nearest)
	default:
		unknown().Hint(`"keeldns -plugins" lists the directives; for a third party's plugin, keep the CoreDNS that has it and forward to that`)
	}
}

func isAddress(word string) bool {
	_, err := netip.ParseAddr(word)
	return err == nil
}

// replaceProxy says what to write in place of a proxy directive.
func replaceProxy(d corefile.Directive) string {
	d.Name = "forward"
	advice := []string{fmt.Sprintf("write %q", d.String())}
	for _, option := range d.Block {
		switch line := option.String(); {
		case strings.HasPrefix(line, "protocol grpc"):
			return "forward took its place, but does not speak gRPC: have the upstream serve plain DNS, and " + advice[0] + ` with that port and without "protocol"`
		case line == "protocol dns force_tcp":
			advice = append(advice, fmt.Sprintf(`with "force_tcp" for %q`, line))
		case line == "policy first":
			advice = append(advice, fmt.Sprintf(`with "policy sequential" for %q`, line))
		case line == "policy least_conn" || slices.Contains([]string{"protocol", "fail_timeout", "health_check", "spray"}, option.Name):
			advice = append(advice, fmt.Sprintf("without %q", line))
		}
	}
	return strings.Join(advice, ", ")
}
