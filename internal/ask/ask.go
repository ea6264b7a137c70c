// Package ask puts single questions to a DNS server, to learn whether it works.
package ask

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/miekg/dns"
)

// patience is how long an answer may take when the context sets no sooner end. It is glibc's.
const patience = 5 * time.Second

// Server opens a connection to a DNS server. One that is not a net.PacketConn is spoken to as TCP.
type Server func(context.Context) (net.Conn, error)

// UDP is a server at an address.
func UDP(address netip.AddrPort) Server { return at("udp", address) }

// TCP is a server at an address.
func TCP(address netip.AddrPort) Server { return at("tcp", address) }

func at(network string, address netip.AddrPort) Server {
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address.String())
	}
}

// Ask asks once, on a new connection. Any rcode is a reply, not an error.
func (s Server) Ask(ctx context.Context, name string, qtype uint16) (*dns.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := s(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	query := new(dns.Msg).SetQuestion(dns.Fqdn(name), qtype)
	reply, _, err := (&dns.Client{Timeout: patience}).ExchangeWithConnContext(ctx, query, &dns.Conn{Conn: conn})
	return reply, err
}

// AddressesIn lists the addresses in a reply's answer.
func AddressesIn(reply *dns.Msg) (addresses []netip.Addr) {
	for _, record := range reply.Answer {
		var ip net.IP
		switch record := record.(type) {
		case *dns.A:
			ip = record.A.To4()
		case *dns.AAAA:
			ip = record.AAAA
		}
		if address, ok := netip.AddrFromSlice(ip); ok {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// TypeOf is the type of the record that holds an address.
func TypeOf(address netip.Addr) uint16 {
	if address.Is4() {
		return dns.TypeA
	}
	return dns.TypeAAAA
}
