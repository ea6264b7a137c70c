package corefile

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// Key is one of the words before a server block: [SCHEME://]ZONE[:PORT].
type Key struct {
	Scheme string // "dns" if none was written.
	Zones  dnsname.Zones
	// Port counts only if HasPort. Port 0 lets the system choose.
	Port    uint16
	HasPort bool
}

// ParseKey reads a Key.
func ParseKey(text string) (key Key, err error) {
	key.Scheme = "dns"
	if scheme, rest, found := strings.Cut(text, "://"); found {
		key.Scheme, text = strings.ToLower(scheme), rest
	}
	if _, err := netip.ParsePrefix(text); err != nil && strings.Contains(text, ":") {
		colon := strings.LastIndexByte(text, ':')
		port, err := strconv.ParseUint(text[colon+1:], 10, 16)
		if err != nil {
			return key, fmt.Errorf("the port in %q must be a number up to 65535", text)
		}
		key.Port, key.HasPort, text = uint16(port), true, text[:colon]
	}
	key.Zones, err = dnsname.ParseZone(text)
	return key, err
}
