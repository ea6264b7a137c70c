// Package bind limits a server block to some of the machine's addresses.
package bind

import (
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the bind directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "bind", Repeats: true, Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	all := []netip.Addr{} // Nil would mean everywhere.
	for _, line := range s.Lines {
		wanted := addresses(line)
		line.Options(corefile.Options{"except": func(option *corefile.Args) {
			unwanted := addresses(option)
			wanted = slices.DeleteFunc(wanted, func(address netip.Addr) bool { return slices.Contains(unwanted, address) })
		}})
		if len(wanted) == 0 && !line.Failed() {
			line.Warnf("this leaves no address to listen on")
		}
		for _, address := range wanted {
			if !slices.Contains(all, address) {
				all = append(all, address)
			}
		}
	}
	s.Settings.Addresses = all
	return nil
}

// addresses reads the rest of a line as addresses and names of interfaces.
func addresses(line *corefile.Args) (all []netip.Addr) {
	for _, word := range line.Some("an address or interface") {
		if address, err := netip.ParseAddr(word); err == nil {
			all = append(all, address.Unmap())
		} else if found, err := interfaceAddresses(word); err == nil {
			all = append(all, found...)
		} else if withPort, err := netip.ParseAddrPort(word); err == nil {
			line.Errorf("%q has a port", word).Hint(`write "bind %s", and the port after the zone, as in ".:%d {"`, withPort.Addr(), withPort.Port())
		} else {
			line.Errorf("%q is neither an IP address nor an interface of this machine", word)
		}
	}
	return all
}

func interfaceAddresses(name string) (all []netip.Addr, err error) {
	if strings.Trim(name, "0123456789.") == "" || strings.ContainsAny(name, ":/") {
		return nil, fs.ErrNotExist // A mistyped address, for which the system need not be asked.
	}
	link, err := net.InterfaceByName(name)
	if err != nil {
		return nil, err
	}
	networks, err := link.Addrs()
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			address := prefix.Addr()
			if address.IsLinkLocalUnicast() {
				address = address.WithZone(name) // IPv4 addresses stay as they are.
			}
			all = append(all, address)
		}
	}
	return all, err
}
