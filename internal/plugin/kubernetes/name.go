package kubernetes

import (
	"strings"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

// The fixed labels of the schema.
const (
	serviceLabel = "svc"
	podLabel     = "pod"
	serverLabels = "ns.dns"
	versionLabel = "dns-version"

	zoneLabel   = "_zone"
	pinLabel    = "pin"
	preferLabel = "prefer"
)

// name is a name under svc or pod, taken apart. The parts that it lacks are empty.
//
//	SERVICE.NAMESPACE.svc                      ADDRESS.NAMESPACE.pod
//	ENDPOINT.SERVICE.NAMESPACE.svc             _PORT._PROTOCOL.SERVICE.NAMESPACE.svc
//	ENDPOINT.CLUSTER.SERVICE.NAMESPACE.svc     ZONE.pin._zone.SERVICE.NAMESPACE.svc
type name struct {
	kind, namespace, service string
	key                      cluster.Key
	// front is all that stands before the Service.
	front string
	catalog.Filter
	prefer bool
}

// parseName reads the labels in front of a zone, and reports whether they fit the schema.
func (z *zone) parseName(labels string) (n name, ok bool) {
	if labels == "" || labels == serviceLabel || labels == podLabel {
		return n, true
	}
	keyed, kind := dnsname.CutLast(labels)
	if n.kind = kind; kind != serviceLabel && kind != podLabel {
		return n, false
	}
	n.front, n.namespace = dnsname.CutLast(keyed)
	if n.front, n.service = dnsname.CutLast(n.front); n.service != "" {
		n.key = cluster.Key(keyed[len(keyed)-len(n.namespace)-len(n.service)-1:])
	}
	switch front, last := dnsname.CutLast(n.front); {
	case front == "":
		n.Endpoint = last
	case !strings.Contains(front, "."):
		if z.kind == cluster.ServiceImports && front[0] != '_' && last[0] != '_' {
			n.Endpoint, n.Cluster = front, last
		} else {
			n.Filter = catalog.PortFilter(front, last)
		}
	default:
		topology, policy := dnsname.CutLast(front)
		n.Zone, n.prefer = topology, policy == preferLabel
		return n, z.zonal && kind == serviceLabel && last == zoneLabel && (n.prefer || policy == pinLabel)
	}
	return n, true
}

// own returns the full name of the Service or Pod, given the one that n was read from.
func (n *name) own(full string) string {
	if n.front == "" {
		return full
	}
	return full[len(n.front)+1:]
}
