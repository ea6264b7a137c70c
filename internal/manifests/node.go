package manifests

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
)

var domainName = regexp.MustCompile(`^(?i)[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// Node describes the agent that runs on each node.
type Node struct {
	Image string
	// Addresses are the node's own, one for each family at most. The default is 169.254.20.10.
	Addresses []netip.Addr
	// ServiceAddresses are those of the kube-dns Service, to be served too, so that the kubelets need no change.
	// kube-proxy must not be in IPVS mode.
	ServiceAddresses []netip.Addr
	// StubDomains go straight to their servers, such as a dnsmasq on the host, and not to the central replicas.
	StubDomains map[string][]netip.AddrPort
	// KernelCache names the pods' interfaces, such as "veth*", on which the kernel answers.
	KernelCache []string
	// NodeSelector adds to the choice of Linux nodes.
	NodeSelector map[string]string
	// PriorityClass is system-node-critical by default.
	PriorityClass string
	// PullSecrets name the Secrets with which the image is pulled.
	PullSecrets []string
	// UpdateStrategy is by default to start new agents beside the old, on a tenth of the nodes at a time. Without a
	// surge the central replicas serve a node in between.
	UpdateStrategy appsv1.DaemonSetUpdateStrategy
	// Watch, if not nil, has the agent serve the cluster's own Corefile, and not forward to the central replicas.
	Watch *NodeWatch
}

// YAML returns the agent's manifest. The Services come first, since a pod learns their addresses as it starts.
func (n Node) YAML() ([]byte, error) { return n.render("node.yaml") }

// CleanupYAML returns a DaemonSet that takes the address and rules off the nodes, once the agents are gone.
func (n Node) CleanupYAML() ([]byte, error) { return n.render("node-cleanup.yaml") }

// nodeView is what the templates see.
type nodeView struct {
	Node
	Corefile  string
	Fallbacks []fallback
}

// fallback is a Service of one family, since a pod is told only the first address of each Service.
type fallback struct{ Name, Family string }

func (n Node) render(name string) ([]byte, error) {
	if len(n.Addresses) == 0 {
		n.Addresses = []netip.Addr{netip.AddrFrom4([4]byte{169, 254, 20, 10})}
	}
	if err := n.check(); err != nil {
		return nil, err
	}
	var err error
	if n.UpdateStrategy, err = nodeStrategy(n.UpdateStrategy); err != nil {
		return nil, err
	}
	selector := map[string]string{"kubernetes.io/os": "linux"}
	maps.Copy(selector, n.NodeSelector)
	n.NodeSelector = selector
	corefile, err := render("node.Corefile", n)
	if err != nil {
		return nil, err
	}
	view := nodeView{Node: n, Corefile: string(corefile)}
	for _, address := range n.Addresses {
		if address.Is4() {
			view.Fallbacks = append(view.Fallbacks, fallback{"kube-dns-fallback", "IPv4"})
		} else {
			view.Fallbacks = append(view.Fallbacks, fallback{"kube-dns-fallback-v6", "IPv6"})
		}
	}
	return render(name, view)
}

func (n Node) check() error {
	if n.Image == "" {
		return errors.New("the node agent needs an image")
	}
	if n.Watch != nil {
		if len(n.StubDomains) > 0 {
			return errors.New("a node agent that watches the cluster has no stub domains of its own: put them in the cluster's Corefile")
		}
		if err := n.Watch.check(); err != nil {
			return err
		}
	}
	all := slices.Concat(n.Addresses, n.ServiceAddresses)
	for i, address := range all {
		sameFamily := func(other netip.Addr) bool { return other.Is4() == address.Is4() }
		switch {
		case !address.IsGlobalUnicast() && (!address.Is4() || !address.IsLinkLocalUnicast()) || address.Zone() != "" || address.Is4In6():
			return fmt.Errorf("pods cannot ask the node agent at %s", address)
		case slices.Contains(all[:i], address):
			return fmt.Errorf("the node agent is given %s twice", address)
		case i < len(n.Addresses) && slices.ContainsFunc(all[:i], sameFamily):
			return fmt.Errorf("the node agent has one address of its own for each family, and %s is the second", address)
		}
	}
	for _, domain := range slices.Sorted(maps.Keys(n.StubDomains)) {
		if !domainName.MatchString(domain) || strings.Contains(domain, "__PILLAR__") {
			return fmt.Errorf("the stub domain %q is not a domain name", domain)
		}
		servers := n.StubDomains[domain]
		if len(servers) == 0 || slices.ContainsFunc(servers, func(s netip.AddrPort) bool { return !s.IsValid() || s.Port() == 0 || s.Addr().Zone() != "" }) {
			return fmt.Errorf("the stub domain %s needs servers, each with an address and a port", domain)
		}
	}
	for _, pattern := range n.KernelCache {
		// The agent splits at commas, and the kubelet expands $(NAME).
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" || strings.ContainsAny(pattern, ",$") {
			return fmt.Errorf("%q is not an interface's name, or a pattern for some", pattern)
		}
	}
	return nil
}

// Args are the agent's arguments. Its own addresses come first, which is how it tells them from a Service's.
func (v nodeView) Args() []string {
	var addresses, fallbacks []string
	for _, address := range slices.Concat(v.Addresses, v.ServiceAddresses) {
		addresses = append(addresses, address.String())
	}
	for _, f := range v.Fallbacks {
		fallbacks = append(fallbacks, f.Name)
	}
	args := []string{
		"-localip=" + strings.Join(addresses, ","),
		"-upstreamsvc=kube-dns-upstream",
		"-fallbacksvc=" + strings.Join(fallbacks, ","),
	}
	if v.Watch != nil {
		args = append(args, "-watch", "-conf=/etc/coredns/Corefile")
	}
	if len(v.KernelCache) > 0 {
		args = append(args, "-kernel-cache="+strings.Join(v.KernelCache, ","))
	}
	return args
}
