package host

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// EnsureLink makes the link and gives it the addresses, as far as that has not been done.
func (l Layout) EnsureLink() (changed bool, err error) {
	link, err := findLink(l.Link)
	if err == nil && link == nil {
		link, err = addLink(l.Link)
	}
	if err != nil {
		return false, fmt.Errorf("making the link %s: %w", l.Link, err)
	}
	for _, address := range l.Addresses {
		// An IPv6 address is not local while its link is down.
		if address.Is6() && link.Attrs().Flags&net.FlagUp == 0 {
			if err := netlink.LinkSetUp(link); err != nil {
				return changed, fmt.Errorf("setting %s up: %w", l.Link, err)
			}
		}
		// Asking whether it is there would list every address of the machine, and under IPVS each Service has one.
		if err := netlink.AddrAdd(link, linkAddress(address)); err == nil {
			changed = true
		} else if !errors.Is(err, unix.EEXIST) {
			return changed, fmt.Errorf("adding %s to %s: %w", address, l.Link, err)
		}
	}
	return changed, nil
}

// findLink returns nil if there is none of that name.
func findLink(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if errors.As(err, new(netlink.LinkNotFoundError)) {
		return nil, nil
	}
	return link, err
}

func addLink(name string) (netlink.Link, error) {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = name
	err := netlink.LinkAdd(&netlink.Dummy{LinkAttrs: attributes})
	if errors.Is(err, unix.EOPNOTSUPP) { // The kernel has no dummy links.
		err = netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attributes})
	}
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	return netlink.LinkByName(name)
}

func linkAddress(address netip.Addr) *netlink.Addr {
	bits := address.BitLen()
	return &netlink.Addr{IPNet: &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(bits, bits)}, Flags: unix.IFA_F_NODAD}
}

// RemoveLink deletes the link. One that carries traffic, such as lo or a bridge with ports, only loses the addresses.
func (l Layout) RemoveLink() error {
	link, err := findLink(l.Link)
	if link != nil {
		err = l.remove(link)
	}
	if err != nil {
		return fmt.Errorf("removing the link %s: %w", l.Link, err)
	}
	return nil
}

func (l Layout) remove(link netlink.Link) error {
	spare, err := isSpare(link)
	if spare {
		return netlink.LinkDel(link)
	}
	for _, address := range l.steered() {
		err = errors.Join(err, removeAddress(link, address))
	}
	return err
}

// isSpare reports whether a link can do nothing but hold addresses.
func isSpare(link netlink.Link) (bool, error) {
	if link.Type() != "bridge" {
		return link.Type() == "dummy", nil
	}
	all, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return false, err
	}
	return !slices.ContainsFunc(all, func(other netlink.Link) bool { return other.Attrs().MasterIndex == link.Attrs().Index }), nil
}

// HeldByIPVS returns those of the addresses that kube-proxy serves through IPVS, which no rule of ours can get ahead of.
func (l Layout) HeldByIPVS() (held []netip.Addr) {
	link, _ := findLink("kube-ipvs0")
	if link == nil {
		return nil
	}
	addresses, _ := netlink.AddrList(link, netlink.FAMILY_ALL) // It is only for a warning.
	for _, a := range addresses {
		if address, _ := netip.AddrFromSlice(a.IP); slices.Contains(l.Addresses, address.Unmap()) {
			held = append(held, address.Unmap())
		}
	}
	return held
}
