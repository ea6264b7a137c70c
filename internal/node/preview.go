package node

import "net/netip"

// Preview fills in a template as an agent at these addresses would, but for what the kube-dns ConfigMap adds.
// Its lines keep their numbers.
func Preview(path, template string, addresses []netip.Addr, central netip.Addr) (string, error) {
	return values{addresses: addresses, central: func() (netip.Addr, error) { return central, nil }}.render(path, template)
}
