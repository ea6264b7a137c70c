//go:build linux

package cluster

import (
	"fmt"
	"os"

	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

// The machines' range is clear of the Service ranges that distributions use.
const (
	controlIP = "192.168.99.1"
	podRange  = "10.244.0.0/16"
	nodeCount = 3
)

// buildNetwork makes the boxes, and joins them by a bridge in the control plane's, where every default route ends.
func (c *Cluster) buildNetwork() (err error) {
	if c.Control, err = c.site.New("control", upstream.IPs()[0]); err != nil {
		return err
	}
	hub := []string{"link set lo up", "link add lan up type bridge", "address add " + controlIP + "/24 dev lan"}
	for _, ip := range upstream.IPs() {
		hub = append(hub, "address add "+ip+" dev lo")
	}
	for i := 1; i <= nodeCount; i++ {
		n := &Node{Address: fmt.Sprint("192.168.99.", 10+i), podRange: fmt.Sprintf("10.244.%d.0/24", i)}
		if n.Box, err = c.site.New(fmt.Sprint("node", i), upstream.IPs()[0]); err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, n)
		hub = append(hub, fmt.Sprintf("link add %s up master lan type veth peer name eth0 netns %d", n.Name, n.PID()), n.route())
	}
	if err := c.Control.IP(hub...); err != nil {
		return err
	}
	if err := setRouting(c.Control, "0"); err != nil {
		return err
	}
	return c.eachNode(func(n *Node) error {
		lines := []string{"link set lo up", "link set eth0 up", "address add " + n.Address + "/24 dev eth0", "route add default via " + controlIP}
		for _, other := range c.Nodes {
			if other != n {
				lines = append(lines, other.route())
			}
		}
		if err := n.IP(lines...); err != nil {
			return err
		}
		return setRouting(n.Box, "1")
	})
}

func (n *Node) route() string { return "route add " + n.podRange + " via " + n.Address }

// setRouting says whether a box forwards packets, and whether its rules see those that cross a bridge.
func setRouting(b *box.Box, value string) error {
	return b.OnNetwork(func() error {
		for _, setting := range []string{"ipv4/ip_forward", "bridge/bridge-nf-call-iptables"} {
			if err := os.WriteFile("/proc/sys/net/"+setting, []byte(value), 0); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) startUpstreams() error {
	certificate, err := selfsigned.New()
	if err != nil {
		return err
	}
	return c.Control.OnNetwork(func() error {
		for _, ip := range upstream.IPs() {
			server, err := upstream.Listen(ip, ip+":53", ip+":853", certificate.Showing())
			if err != nil {
				return err
			}
			c.Upstreams = append(c.Upstreams, server)
		}
		return nil
	})
}

func (c *Cluster) boxes() []*box.Box {
	boxes := []*box.Box{c.Control}
	for _, n := range c.Nodes {
		boxes = append(boxes, n.Box)
	}
	return boxes
}
