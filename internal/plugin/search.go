package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
)

const (
	maxResolvConf = 1 << 20
	// maxSearchDomains is what Kubernetes allows a pod. With autopath, each one can cost a query to an upstream.
	maxSearchDomains = 32
)

// HostSearch returns what the kubelet appends to a Pod's search path, as a server with dnsPolicy Default sees it.
func HostSearch(source corefile.Source) []string {
	domains, _ := SearchDomains(source, "/etc/resolv.conf") // What cannot be read is not appended.
	return slices.DeleteFunc(domains, func(domain string) bool { return domain == "." })
}

// ResolvConf reads a resolv.conf file.
func ResolvConf(source corefile.Source, path string) (*dns.ClientConfig, error) {
	text, err := source.Read(path, maxResolvConf)
	if err != nil {
		return nil, err
	}
	config, err := dns.ClientConfigFromReader(strings.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// SearchDomains returns the search path in a resolv.conf file, in canonical form and up to the first fault.
func SearchDomains(source corefile.Source, path string) (domains []string, err error) {
	config, err := ResolvConf(source, path)
	if err != nil {
		return nil, err
	}
	for _, word := range config.Search {
		if word[0] == '#' || word[0] == ';' {
			break
		}
		domain, err := dnsname.ParseZone(dns.Fqdn(word))
		if err != nil {
			return domains, fmt.Errorf("%s: the search domain %.80q is not a domain name", path, word)
		}
		if len(domains) == maxSearchDomains {
			return domains, fmt.Errorf("%s has more than the limit of %d search domains", path, maxSearchDomains)
		}
		domains = append(domains, domain[0])
	}
	return domains, nil
}
