//go:build linux

package kernel

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/logging"
)

// retryAfter is the wait after a failure to read the interfaces, or to attach to one.
const retryAfter = 5 * time.Second

// network keeps the program on the interfaces that match, and tells which addresses the host has.
type network struct {
	patterns  []string
	program   object
	addresses func(map[netip.Addr]bool)
	mtu       *atomic.Uint32
	log       logging.Logger
	attached  prometheus.Gauge

	events *os.File
	done   chan struct{}
	links  map[int]object // By index. The kernel detaches them when the process ends, however it does.
	warned map[int]bool
}

// start returns once the program is on the interfaces that are there now.
func (n *network) start() error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return fmt.Errorf("watching the interfaces: %w", err)
	}
	n.events, n.done = os.NewFile(uintptr(fd), "netlink"), make(chan struct{})
	err = unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR})
	if err != nil {
		_ = n.events.Close()
		return fmt.Errorf("watching the interfaces: %w", err)
	}
	n.refresh()
	if len(n.links) == 0 {
		n.log.Warningf("Kernel cache: no usable interface matches %q yet", n.patterns)
	}
	go n.follow()
	return nil
}

// follow does not read what the events say. It looks at everything afresh, so it does no harm to lose some.
func (n *network) follow() {
	defer close(n.done)
	socket, _ := n.events.SyscallConn() // It fails only for a nil File.
	for {
		err := socket.Read(func(fd uintptr) (changed bool) {
			for {
				if _, err := unix.Read(int(fd), make([]byte, 1)); err != nil && !errors.Is(err, unix.ENOBUFS) {
					return changed
				}
				changed = true
			}
		})
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		n.refresh()
	}
}

func (n *network) refresh() {
	var retry time.Time
	if addressesKnown, allAttached := n.readAddresses(), n.attach(); !addressesKnown || !allAttached {
		retry = time.Now().Add(retryAfter)
	}
	_ = n.events.SetReadDeadline(retry) // It fails only after stop.
}

// readAddresses leaves out those that mean something else on each link, or on none: link-local IPv6, and loopback.
func (n *network) readAddresses() (ok bool) {
	all, err := net.InterfaceAddrs()
	if err != nil {
		n.log.Warningf("Kernel cache: cannot list the host's addresses: %v", err)
	}
	own := map[netip.Addr]bool{}
	for _, a := range all {
		if prefix, ok := a.(*net.IPNet); ok {
			address, _ := netip.AddrFromSlice(prefix.IP)
			address = address.Unmap()
			own[address] = address.IsGlobalUnicast() || address.Is4() && address.IsLinkLocalUnicast()
		}
	}
	n.addresses(own)
	return err == nil
}

func (n *network) attach() (ok bool) {
	interfaces, err := net.Interfaces()
	if err != nil {
		n.log.Warningf("Kernel cache: cannot list the interfaces: %v", err)
		return false
	}
	interfaces = slices.DeleteFunc(interfaces, func(i net.Interface) bool { return !n.matches(i.Name) })
	mtu := math.MaxInt32
	for _, i := range interfaces {
		mtu = min(mtu, i.MTU)
	}
	n.mtu.Store(uint32(mtu))

	links, warned := map[int]object{}, map[int]bool{}
	ok = true
	for _, i := range interfaces {
		l, err := n.linkTo(i)
		if err == nil {
			links[i.Index] = l
			continue
		}
		if errors.Is(err, unix.ENODEV) { // It has gone already.
			continue
		}
		if warned[i.Index] = true; !n.warned[i.Index] {
			n.log.Warningf("Kernel cache: cannot answer on %s: %v", i.Name, err)
		}
		ok = ok && errors.Is(err, errNotEthernet)
	}
	n.keep(links)
	n.warned = warned
	return ok
}

func (n *network) matches(name string) bool {
	return slices.ContainsFunc(n.patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // Open has checked the patterns.
		return matched
	})
}

var errNotEthernet = errors.New("it is not an Ethernet interface")

func (n *network) linkTo(i net.Interface) (object, error) {
	// An interface that left the namespace and came back has lost its programs, but perhaps not its index.
	if l, ok := n.links[i.Index]; ok && !severed(l) {
		return l, nil
	}
	if len(i.HardwareAddr) != macSize || i.Flags&net.FlagLoopback != 0 {
		return -1, errNotEthernet
	}
	return attachIngress(n.program, i.Index)
}

// keep detaches all other links.
func (n *network) keep(links map[int]object) {
	for index, l := range n.links {
		if kept, ok := links[index]; !ok || kept != l {
			l.close()
		}
	}
	n.links = links
	n.attached.Set(float64(len(links)))
}

func (n *network) stop() {
	_ = n.events.Close()
	<-n.done
	n.keep(nil)
}
