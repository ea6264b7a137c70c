package directives

import (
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

// explain reports a line whose first word is no directive.
func explain(d corefile.Directive, report *corefile.Report) {
	var names []string
	for _, directive := range All() {
		names = append(names, directive.Name)
	}
	switch {
	case d.Name == "proxy":
		line := append([]string{"forward"}, d.Args...)
		problem := report.Errorf(d.Pos, "proxy was removed in CoreDNS 1.5").Hint("write %q", strings.Join(line, " "))
		if slices.ContainsFunc(d.Block, func(option corefile.Directive) bool { return option.Name == "protocol" }) {
			problem.Fix += `, without "protocol": forward speaks DNS over UDP, TCP, TLS and HTTPS, but not gRPC`
		}
	case d.Name == "upstream":
		report.Errorf(d.Pos, "upstream is no longer needed").Hint("delete the line")
	case d.Name == "federation":
		report.Errorf(d.Pos, "federation was removed in CoreDNS 1.7").Hint(`delete it; "kubernetes { multicluster }" took its place`)
	case slices.Contains(Unsupported(), d.Name):
		report.Errorf(d.Pos, "the CoreDNS directive %s is not supported", d.Name).
			Hint("remove it, or keep a CoreDNS for these zones and forward to that")
	case homes[d.Name] != "":
		report.Errorf(d.Pos, "%s is an option, and stands outside its block", d.Name).Hint("move it between the braces of %s", homes[d.Name])
	case d.HasBlock && strings.ContainsAny(d.Name, ".:"):
		report.Errorf(d.Pos, "the server block %s stands inside another", d.Name).Hint(`close the one above with "}"`)
	case corefile.Nearest(d.Name, names) != "":
		report.Errorf(d.Pos, "unknown directive %q", d.Name).Hint("did you mean %q?", corefile.Nearest(d.Name, names))
	default:
		report.Errorf(d.Pos, "unknown directive %q", d.Name).
			Hint(`"keeldns -plugins" lists the directives; for a third party's plugin, keep the CoreDNS that has it and forward to that`)
	}
}
