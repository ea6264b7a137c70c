package catalog

import (
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
)

// DefaultTTL is for a directive without the ttl option.
const DefaultTTL = 5

// ReadTTL reads the ttl option.
func ReadTTL(option *corefile.Args) uint32 {
	defer IgnoreRest(option)
	return uint32(option.Int("the TTL", 0, 3600))
}

// IgnoreRest warns of surplus words on a line where CoreDNS skips them.
func IgnoreRest(option *corefile.Args) {
	if rest := option.Rest(); len(rest) > 0 && !option.Failed() {
		option.Warnf("only the first value counts").Hint("delete %q", strings.Join(rest, " "))
	}
}

// ForwardZone returns the first zone that is not a reverse one, or "".
func ForwardZone(zones dnsname.Zones) string {
	for _, zone := range zones {
		if !dnsname.IsReverse(zone) {
			return zone
		}
	}
	return ""
}
