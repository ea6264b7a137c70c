package plugin

import (
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
)

// HostSearch returns what the kubelet appends to a Pod's search path, as a server with dnsPolicy Default sees it.
func HostSearch(source corefile.Source) (domains []string) {
	text, _ := source.Read("/etc/resolv.conf", 1<<20) // Without the file there is nothing to append.
	if config, err := dns.ClientConfigFromReader(strings.NewReader(text)); err == nil {
		for _, domain := range config.Search {
			domains = append(domains, dnsname.Canonical(domain))
		}
	}
	return domains
}
