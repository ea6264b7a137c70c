package host

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Steered returns the addresses that the rules on the machine are for, whichever agent has installed them.
func (l Layout) Steered() (addresses []netip.Addr, err error) {
	err = eachFamily("reading the rules", func(conn *nftables.Conn, f family) error {
		rules, err := conn.GetRules(l.table(f), &nftables.Chain{Name: prerouting})
		for _, rule := range rules {
			if address, ok := f.destinationOf(rule); ok && !slices.Contains(addresses, address) {
				addresses = append(addresses, address)
			}
		}
		return err
	})
	return addresses, err
}

// destinationOf returns the address that a rule begins by matching.
func (f family) destinationOf(rule *nftables.Rule) (address netip.Addr, ok bool) {
	if len(rule.Exprs) < 2 {
		return address, false
	}
	load, loads := rule.Exprs[0].(*expr.Payload)
	compare, compares := rule.Exprs[1].(*expr.Cmp)
	if !loads || !compares || (field{load.Base, load.Offset, load.Len}) != f.destination {
		return address, false
	}
	return netip.AddrFromSlice(compare.Data)
}

// OnLink returns the single addresses on the link, unless that carries traffic, as lo does, and so has others' too.
func (l Layout) OnLink() (addresses []netip.Addr, err error) {
	link, err := findLink(l.Link)
	if link == nil {
		return nil, err
	}
	if spare, err := isSpare(link); !spare {
		return nil, err
	}
	found, err := netlink.AddrList(link, netlink.FAMILY_ALL)
	for _, a := range found {
		if ones, bits := a.Mask.Size(); ones == bits {
			address, _ := netip.AddrFromSlice(a.IP)
			addresses = append(addresses, address.Unmap())
		}
	}
	return addresses, err
}

// RetireAddress takes one of Retiring off the link.
func (l Layout) RetireAddress(address netip.Addr) error {
	link, err := findLink(l.Link)
	if link != nil {
		err = removeAddress(link, address)
	}
	if err != nil {
		return fmt.Errorf("taking %s off %s: %w", address, l.Link, err)
	}
	return nil
}

func removeAddress(link netlink.Link, address netip.Addr) error {
	if err := netlink.AddrDel(link, linkAddress(address)); !errors.Is(err, unix.EADDRNOTAVAIL) {
		return err
	}
	return nil
}

// RetireRules closes the firewall for one of Retiring, and deletes its family's table if that has no other use. From a
// table that stays, RepairRules takes the address once it has left Retiring.
func (l Layout) RetireRules(address netip.Addr) error {
	return eachFamily("removing the rules for "+address.String(), func(conn *nftables.Conn, f family) error {
		if f.is4() != address.Is4() {
			return nil
		}
		err := errors.Join(l.removeLeftovers(conn, f), l.closeFirewall(conn, f, address.String()+" "))
		if err != nil || len(f.among(l.steered())) > 1 {
			return err
		}
		conn.DelTable(l.table(f))
		return unlessMissing(conn.Flush())
	})
}
