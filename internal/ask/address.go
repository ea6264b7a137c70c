package ask

import "net/netip"

// ParseAddress reads a server's address, as IP:PORT, or as IP for port 53.
func ParseAddress(text string) (address netip.AddrPort, ok bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.AddrPortFrom(ip, 53), true
	}
	address, err := netip.ParseAddrPort(text)
	return address, err == nil
}
