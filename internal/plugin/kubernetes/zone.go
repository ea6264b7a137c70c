package kubernetes

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

const (
	schemaVersion = "1.1.0"
	versionTTL    = 28800
)

// zone answers for one of the directive's zones.
type zone struct {
	catalog.Zone
	*options
	// kind is cluster.Services or cluster.ServiceImports.
	kind           cluster.Kind
	zonal, reverse bool
	// suffix ends the names of this zone's Services, and primarySuffix those that PTR records give.
	suffix, primarySuffix string
}

func newZone(o *options, base catalog.Zone) *zone {
	z := &zone{
		Zone: base, options: o, kind: cluster.Services, zonal: o.scope.Zones, reverse: dnsname.IsReverse(base.Apex),
		suffix: dnsname.Join(serviceLabel, base.Apex), primarySuffix: dnsname.Join(serviceLabel, o.primary),
	}
	if o.multicluster.Contain(z.Apex) {
		z.kind, z.zonal = cluster.ServiceImports, false
	}
	return z
}

func (z *zone) Serve(q *pipeline.Query) *pipeline.Answer {
	if declined := z.Decline(q); declined != nil {
		return declined
	}
	if q.Traced() {
		z.explain(q)
	}
	labels, ok := z.Relative(q.Name)
	if !ok {
		return z.Missing(q)
	}
	if a := z.serveFixed(q, labels); a != nil {
		return a
	}
	if z.reverse || z.Apex == "." || z.Apex == "arpa." {
		if network, ok := dnsname.ParseReverse(q.Name); ok {
			return z.Reverse(q, network, cluster.Inside, z.primarySuffix)
		}
	}
	n, ok := z.parseName(labels)
	switch {
	case !ok, z.reverse, n.kind == podLabel && z.pods == podsDisabled:
		return z.Missing(q)
	case n.namespace == "":
		return z.Answer(q)
	case !z.Await(q):
		return z.Unknown(q)
	case !z.Shows(q.Reuse, n.namespace):
		return z.Missing(q)
	case n.service == "":
		return z.Answer(q)
	case n.kind == podLabel:
		return z.servePod(q, &n)
	}
	return z.serveService(q, &n)
}

// serveFixed answers for the names that every zone has, and returns nil for others.
func (z *zone) serveFixed(q *pipeline.Query, labels string) *pipeline.Answer {
	switch {
	case labels == "" && q.Type == dns.TypeSOA:
		return z.Answer(q, z.SOA(q))
	case labels == "" && q.Type == dns.TypeNS:
		if !z.Await(q) {
			return z.Unknown(q)
		}
		records, addresses := z.nameServers(q)
		a := z.Answer(q, records...)
		a.Extra = addresses
		return a
	case labels == serverLabels && (q.Type == dns.TypeA || q.Type == dns.TypeAAAA):
		if !z.Await(q) {
			return z.Unknown(q)
		}
		return z.Answer(q, catalog.Addresses(z.NameServers(q.Reuse, cluster.Inside, true), q.Name, q.Type, z.TTL)...)
	case labels == versionLabel && q.Type == dns.TypeTXT:
		return z.Answer(q, &dns.TXT{Hdr: pipeline.Header(q.Name, dns.TypeTXT, versionTTL), Txt: []string{schemaVersion}})
	case labels == "", labels == serverLabels, labels == versionLabel:
		return z.Answer(q)
	case labels == "dns" && !z.Fallthrough.Contain(q.Name): // Where the zone is shared, someone may have a host of that name.
		return z.Answer(q)
	}
	return nil
}

// nameServers returns the apex's NS records, and the addresses that go with them.
func (z *zone) nameServers(q *pipeline.Query) (records, addresses []dns.RR) {
	var hosts []string
	for _, server := range z.NameServers(q.Reuse, cluster.Inside, true) {
		host := z.Server
		if server.Name != "" {
			host = server.Name + "." + z.suffix
		}
		hosts, addresses = append(hosts, host), append(addresses, pipeline.AddressRecord(host, z.TTL, server.Address))
	}
	if slices.Sort(hosts); len(hosts) == 0 {
		hosts = []string{z.Server}
	}
	for _, host := range slices.Compact(hosts) {
		records = append(records, z.NS(host))
	}
	return records, addresses
}

func (z *zone) servePod(q *pipeline.Query, n *name) *pipeline.Answer {
	address, ok := cluster.ParseDashed(n.service)
	if ok && z.pods == podsVerified {
		_, ok = z.PodAt(q.Reuse, address, n.namespace)
	}
	switch {
	case !ok:
		return z.Missing(q)
	case q.Type == pipeline.AddressType(address):
		return z.Answer(q, pipeline.AddressRecord(q.Name, z.TTL, address))
	case q.Type == dns.TypeSRV:
		host := n.own(q.Name)
		a := z.Answer(q, catalog.SRV(q.Name, z.TTL, catalog.Weight(1), 0, host))
		a.Extra = []dns.RR{pipeline.AddressRecord(host, z.TTL, address)}
		return a
	}
	return z.Answer(q)
}
