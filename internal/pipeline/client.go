package pipeline

import "net/netip"

// Transport is how a query came.
type Transport uint8

// The transports.
const (
	UDP Transport = iota
	TCP
	TLS
)

// String is the name that logs and metrics use, in which TLS counts as TCP.
func (t Transport) String() string {
	if t == UDP {
		return "udp"
	}
	return "tcp"
}

// Client is who asked, and at which address. IPv4 addresses are never in their IPv6-mapped form.
type Client struct {
	Remote, Local netip.AddrPort
	Transport     Transport
}
