package cluster

import (
	"net/netip"
	"strings"
)

// ParseAddress reads an IP address. It takes the leading zeros that the API server still lets into old IPv4 fields.
func ParseAddress(text string) (netip.Addr, bool) {
	if text == "" {
		return netip.Addr{}, false // Common, and an error would be garbage.
	}
	address, err := netip.ParseAddr(text)
	if err != nil && strings.Count(text, ".") == 3 {
		parts := strings.Split(text, ".")
		for i, part := range parts {
			if len(part) > 1 {
				parts[i] = strings.TrimLeft(part[:len(part)-1], "0") + part[len(part)-1:]
			}
		}
		address, err = netip.ParseAddr(strings.Join(parts, "."))
	}
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, false
	}
	return address.Unmap(), true
}

// AppendDashed appends the DNS label that stands for an address, such as 10-244-0-1.
func AppendDashed(label []byte, address netip.Addr) []byte {
	start := len(label)
	label = address.AppendTo(label)
	for i := start; i < len(label); i++ {
		if label[i] == '.' || label[i] == ':' {
			label[i] = '-'
		}
	}
	if len(label) > start && label[len(label)-1] == '-' {
		label = append(label, '0') // A host name cannot end in a dash.
	}
	return label
}

// ParseDashed reads a DNS label that stands for an address.
func ParseDashed(label string) (netip.Addr, bool) {
	dashes, separator := strings.Count(label, "-"), ":"
	if dashes < 2 || strings.ContainsAny(label, "%:") {
		return netip.Addr{}, false
	}
	if dashes == 3 && !strings.Contains(label, "--") {
		separator = "."
	}
	address, err := netip.ParseAddr(strings.ReplaceAll(label, "-", separator))
	return address.Unmap(), err == nil
}
