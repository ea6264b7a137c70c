// Package demo is a sample cluster, and a short tour of it.
package demo

import (
	_ "embed"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
)

// Cluster is the sample cluster's manifests.
//
//go:embed cluster.yaml
var Cluster []byte

// Corefile serves the sample cluster on loopback. Without an upstream, other names are refused.
func Corefile(port uint16, upstream string) string {
	zones, forward := "cluster.local in-addr.arpa ip6.arpa", ""
	keys := strings.ReplaceAll(zones+" ", " ", fmt.Sprintf(":%d ", port))
	if upstream != "" {
		keys, forward = fmt.Sprintf(".:%d ", port), fmt.Sprintf("    forward . %q\n", upstream)
	}
	return keys + `{
    bind 127.0.0.1
    errors
    kubernetes ` + zones + ` {
        pods verified
        ttl 30
    }
` + forward + `    cache 30
    loadbalance
}
`
}

var tour = []struct{ what, qtype, name string }{
	{"a Service", "A", "web.shop.svc.cluster.local"},
	{"a dual-stack Service", "AAAA", "api.shop.svc.cluster.local"},
	{"the ready Pods of a headless Service", "A", "pg.data.svc.cluster.local"},
	{"their named port", "SRV", "_sql._tcp.pg.data.svc.cluster.local"},
	{"an ExternalName", "CNAME", "payments.shop.svc.cluster.local"},
	{"a reverse look-up", "PTR", "1.1.96.10.in-addr.arpa"},
}

// Tour asks the server a few questions, and prints each as a dig command with its answer.
func Tour(w io.Writer, server netip.AddrPort) error {
	fmt.Fprintf(w, "Serving a sample cluster on %s, over UDP and TCP. Try these in another terminal:\n", server)
	for _, stop := range tour {
		reply, err := dns.Exchange(new(dns.Msg).SetQuestion(stop.name+".", dns.StringToType[stop.qtype]), server.String())
		if err != nil {
			return fmt.Errorf("asking for %s: %w", stop.name, err)
		}
		fmt.Fprintf(w, "\n# %s\ndig @%s -p %d +short %s %s\n", stop.what, server.Addr(), server.Port(), stop.name, stop.qtype)
		for _, rr := range reply.Answer {
			fmt.Fprintf(w, "    %s\n", strings.TrimPrefix(rr.String(), rr.Header().String()))
		}
	}
	fmt.Fprintln(w, "\nPress Ctrl-C to stop.")
	return nil
}
