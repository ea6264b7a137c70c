package node

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// node-cache's placeholders.
const (
	placeholderPrefix = "__PILLAR__"
	localDNS          = "__PILLAR__LOCAL__DNS__"
	dnsServer         = "__PILLAR__DNS__SERVER__"
	clusterDNS        = "__PILLAR__CLUSTER__DNS__"
	upstreamServers   = "__PILLAR__UPSTREAM__SERVERS__"
)

var (
	// placeholder takes in comments too, so that what stands in them is left alone.
	placeholder = regexp.MustCompile(`(?m)(^|[ \t])#.*$|` + localDNS + `:|` + placeholderPrefix + `([A-Z]+__)*`)
	forcedTCP   = regexp.MustCompile(upstreamServers + `[ \t]+\{\s*force_tcp\s*\}`)
	firstBind   = regexp.MustCompile(`(?m)^[ \t]*bind[ \t]+([^\n#{}]+)`)
)

// values are what a template is filled with.
type values struct {
	addresses []netip.Addr
	port      uint16
	// bindAsTemplate is for addresses that the agent has not put in place. Under Cilium they are not local at all.
	bindAsTemplate bool
	// central fails if the address of the central replicas is unknown, which matters only to a template that names it.
	central func() (netip.Addr, error)
	kubeDNS
}

// render fills in a template. Its lines keep their numbers, so that errors in the result point into the template.
func (v values) render(path, template string) (string, error) {
	if len(v.upstreams) > 0 { // Other people's servers may not take TCP.
		template = forcedTCP.ReplaceAllStringFunc(template, func(block string) string {
			return upstreamServers + strings.Repeat("\n", strings.Count(block, "\n"))
		})
	}
	var text strings.Builder
	done := 0
	for _, at := range placeholder.FindAllStringIndex(template, -1) {
		value, err := v.fill(template[at[0]:at[1]])
		if err != nil {
			return "", fmt.Errorf("%s:%d: %w", path, 1+strings.Count(template[:at[0]], "\n"), err)
		}
		text.WriteString(template[done:at[0]] + value)
		done = at[1]
	}
	text.WriteString(template[done:])
	bind := v.addressList()
	if found := firstBind.FindStringSubmatch(text.String()); found != nil && v.bindAsTemplate {
		bind = strings.TrimSpace(found[1])
	}
	for _, domain := range slices.Sorted(maps.Keys(v.stubDomains)) {
		fmt.Fprintf(&text, "\n%s:%d {\n    errors\n    cache 30\n    bind %s\n    forward . %s\n}\n",
			domain, v.port, bind, strings.Join(v.stubDomains[domain], " "))
	}
	return text.String(), nil
}

func (v values) fill(word string) (string, error) {
	switch word {
	case localDNS:
		return v.addressList(), nil
	case localDNS + ":": // As in "health __PILLAR__LOCAL__DNS__:8080", where only one fits.
		return strings.TrimSuffix(netip.AddrPortFrom(v.addresses[0], 0).String(), "0"), nil
	case dnsServer:
		return "", nil
	case clusterDNS:
		address, err := v.central()
		return address.String(), err
	case upstreamServers:
		if len(v.upstreams) == 0 {
			return "/etc/resolv.conf", nil
		}
		return strings.Join(v.upstreams, " "), nil
	}
	if strings.HasPrefix(word, placeholderPrefix) {
		return "", fmt.Errorf("%s has not been filled in; the agent cannot know it, so replace it in the manifest", word)
	}
	return word, nil
}

func (v values) addressList() string { return strings.Join(addressWords(v.addresses), " ") }

func addressWords(addresses []netip.Addr) (words []string) {
	for _, address := range addresses {
		words = append(words, address.String())
	}
	return words
}
