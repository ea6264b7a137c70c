package kubernetes

import (
	"net/netip"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

func (z *zone) serveService(q *pipeline.Query, n *name) *pipeline.Answer {
	service, ok := z.Service(q.Reuse, z.kind, n.key)
	switch {
	case !ok, z.hides(q.Reuse, service), n.Zone != "" && service.Type != cluster.Headless:
		return z.Missing(q)
	case service.Type == cluster.ExternalName && n.front != "":
		return z.Missing(q)
	case service.Type == cluster.ExternalName:
		return z.serveAlias(q, service.ExternalName)
	}
	whole := z.whole(q.Reuse, service, n.own(q.Name))
	if n.Endpoint != "" && service.Type != cluster.Headless {
		whole.Slices = z.Slices(q.Reuse, z.kind, service.Key)
	}
	selection := whole.Where(n.Filter)
	if n.Endpoint != "" {
		selection.Hosts = ""
	}
	if n.prefer && selection.Empty() {
		selection = whole
	}
	switch {
	case !selection.Empty():
		return z.Selected(q, &selection)
	case n.Zone != "", n.front == n.Endpoint && n.front != "" && whole.HasNamesBelow(n.front):
		return z.Answer(q)
	case z.zonal && service.Type == cluster.Headless && isAboveZones(n.front):
		return z.Answer(q)
	}
	return z.Missing(q)
}

func isAboveZones(front string) bool {
	return front == zoneLabel || front == pinLabel+"."+zoneLabel || front == preferLabel+"."+zoneLabel
}

// hides reports whether a Service that exists is still to have no name.
func (z *zone) hides(d cluster.Dependent, service cluster.Service) bool {
	if service.Type == cluster.ExternalName {
		_, err := netip.ParseAddr(service.ExternalName) // An alias cannot be an address.
		return err == nil || service.ExternalName == ""
	}
	return z.ignoreEmpty && service.Type == cluster.ClusterIP && !z.HasEndpoints(d, z.kind, service.Key)
}

// whole selects what a Service's own name leads to. Only a headless one's depends on its endpoints.
func (z *zone) whole(d cluster.Dependent, service cluster.Service, fullName string) catalog.Selection {
	s := catalog.Selection{Service: fullName, Imported: z.kind == cluster.ServiceImports}
	if service.Type == cluster.Headless {
		s.Slices = z.Slices(d, z.kind, service.Key)
	} else {
		s.Hosts, s.Ports = service.ClusterIPs, service.Ports
	}
	return s
}

// serveAlias follows a target in the same zone right here, out of reach of earlier stages' rules.
func (z *zone) serveAlias(q *pipeline.Query, target string) *pipeline.Answer {
	if dnsname.Under(dnsname.Canonical(target), z.suffix) {
		return z.Alias(q, target, z)
	}
	return z.Alias(q, target, nil)
}
