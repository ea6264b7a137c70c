package config

import (
	"fmt"
	"iter"
	"net/netip"

	"github.com/keeldns/keeldns/internal/corefile"
)

// Address is where a server listens.
type Address struct {
	Scheme string
	IP     netip.Addr // The zero Addr stands for all.
	Port   uint16
}

// String is the value of the server label in metrics, such as "dns://:53".
func (a Address) String() string {
	if !a.IP.IsValid() {
		return fmt.Sprintf("%s://:%d", a.Scheme, a.Port)
	}
	return a.Scheme + "://" + netip.AddrPortFrom(a.IP, a.Port).String()
}

// Sites ranges over each address of the block with each zone that it serves there.
func (b *Block) Sites() iter.Seq2[Address, string] {
	ips := b.Settings.Addresses
	if ips == nil {
		ips = []netip.Addr{{}}
	}
	return func(yield func(Address, string) bool) {
		for _, key := range b.Keys {
			for _, ip := range ips {
				for _, zone := range key.Zones {
					if !yield(Address{key.Scheme, ip, key.Port}, zone) {
						return
					}
				}
			}
		}
	}
}

// checkListeners reports zones that two blocks would serve to the same clients.
func (c *Config) checkListeners(report *corefile.Report) {
	type site struct {
		Address
		zone string
	}
	var (
		taken   = map[site]*Block{}
		bound   = map[site]*Block{} // Served on some one address, and filed under all.
		schemes = map[netip.AddrPort]string{}
	)
	for _, block := range c.Blocks {
		for address, zone := range block.Sites() {
			socket := netip.AddrPortFrom(address.IP, address.Port)
			if other, ok := schemes[socket]; ok && other != address.Scheme {
				report.Errorf(block.Pos, "port %d cannot serve both %s:// and %s://", address.Port, other, address.Scheme).
					Hint("give one of them another port")
			}
			schemes[socket] = address.Scheme
			if address.Scheme == "tls" && block.Settings.TLS == nil {
				report.Errorf(block.Pos, "a tls:// server block needs a certificate").Hint(`add "tls CERT KEY"`)
			}

			here, everywhere := site{address, zone}, site{Address{Scheme: address.Scheme, Port: address.Port}, zone}
			switch {
			case taken[here] == block:
				report.Errorf(block.Pos, "the server block names %s on port %d twice", zone, address.Port).Hint("remove one")
			case taken[here] != nil && block.Settings.Filter != nil:
				report.Warnf(block.Pos, "this view never gets a query for %s: the block at %s takes them all", zone, taken[here].Pos).
					Hint("put blocks with a view first")
			case taken[here] != nil:
				report.Errorf(block.Pos, "%s on port %d is already served by the block at %s", zone, address.Port, taken[here].Pos).
					Hint("merge the two")
			case taken[everywhere] != nil || here == everywhere && bound[everywhere] != nil:
				report.Errorf(block.Pos, "%s on port %d is served both on all addresses and, with bind, on some", zone, address.Port).
					Hint("give both blocks a bind line")
			case block.Settings.Filter == nil:
				taken[here], bound[everywhere] = block, block
			}
		}
	}
}
