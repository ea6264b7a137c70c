// Package dnsname handles domain names in canonical form: lower case, presentation format, with the final dot.
package dnsname

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/miekg/dns"
)

// Canonical returns name in canonical form.
func Canonical(name string) string { return strings.ToLower(dns.Fqdn(name)) }

// Under reports whether name is zone or lies below it.
func Under(name, zone string) bool {
	if zone == "." || name == zone {
		return true
	}
	dot := len(name) - len(zone) - 1
	if dot <= 0 || name[dot] != '.' || name[dot+1:] != zone {
		return false
	}
	backslashes := dot - len(strings.TrimRight(name[:dot], `\`))
	return backslashes%2 == 0
}

// Parent returns name without its first label. The root is its own parent.
func Parent(name string) string {
	if next, end := dns.NextLabel(name, 0); !end {
		return name[next:]
	}
	return "."
}

// Join puts labels, given without a final dot, in front of a zone.
func Join(labels, zone string) string {
	if zone == "." {
		return labels + "."
	}
	return labels + "." + zone
}

// Relative returns the labels of name in front of zone, without a final dot. The name must be Under the zone.
func Relative(name, zone string) string {
	if zone == "." {
		return name[:len(name)-1]
	}
	return name[:max(0, len(name)-len(zone)-1)]
}

// CutLast takes the last label off labels that have no final dot. It takes an escaped dot for one that parts labels.
func CutLast(labels string) (front, last string) {
	dot := strings.LastIndexByte(labels, '.')
	return labels[:max(dot, 0)], labels[dot+1:]
}

// Zones is a list of zones. Nil matches nothing.
type Zones []string

// Match returns the longest zone that name is under, or "".
func (zones Zones) Match(name string) (longest string) {
	for _, zone := range zones {
		if len(zone) > len(longest) && Under(name, zone) {
			longest = zone
		}
	}
	return longest
}

// Contain reports whether name is under any of the zones.
func (zones Zones) Contain(name string) bool { return zones.Match(name) != "" }

// ParseZone reads a domain name, or a network in CIDR notation, which stands for the reverse zones that cover it.
func ParseZone(text string) (Zones, error) {
	if network, err := netip.ParsePrefix(text); err == nil {
		return reverseZones(network), nil
	}
	name, ok := Respell(text)
	if !ok {
		return nil, fmt.Errorf("%q is not a domain name or a network", text)
	}
	return Zones{strings.ToLower(name)}, nil
}

// Respell gives a name its final dot, and the escapes that it has in a query. It keeps the letter case.
func Respell(name string) (spelled string, ok bool) {
	var packed [255]byte
	if _, err := dns.PackDomainName(dns.Fqdn(name), packed[:], 0, nil, false); err != nil || name == "" {
		return "", false
	}
	spelled, _, err := dns.UnpackDomainName(packed[:], 0)
	return spelled, err == nil
}
