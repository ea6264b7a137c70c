// Package catalog turns a cluster's objects into records, for the kubernetes and k8s_external directives alike.
package catalog

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// ErrUnknown is why there are no answers before the first sync.
var ErrUnknown = errors.New("the cluster has not been read from the API server yet")

// Catalog is what one kubernetes directive shows of a cluster.
type Catalog struct {
	*cluster.Store
	// Namespaces, unless it is empty, holds the only ones to show.
	Namespaces map[string]bool
	// Deadline is when queries stop waiting for the first sync.
	Deadline time.Time
	// Local are the server's own addresses.
	Local []netip.Addr
}

// Source is the stage that has a Catalog.
type Source interface {
	Catalog() *Catalog
}

// Known reports whether there is a view to answer from.
func (c *Catalog) Known(d cluster.Dependent) bool { return c.State(d) != cluster.Unknown }

// Await is like Known, but first waits for a sync that may still come in time.
func (c *Catalog) Await(q *pipeline.Query) bool {
	if !c.Known(cluster.Untracked{}) {
		q.Await(c.Synced(), time.Until(c.Deadline))
	}
	return c.Known(q.Reuse)
}

// Shows reports whether a namespace exists and is to be shown.
func (c *Catalog) Shows(d cluster.Dependent, namespace string) bool {
	return (len(c.Namespaces) == 0 || c.Namespaces[namespace]) && c.HasNamespace(d, namespace)
}

// NameServer is an address at which this server can be reached.
type NameServer struct {
	// Name is the Service's or endpoint's, up to the namespace. It is "" for the server's own address.
	Name    string
	Address netip.Addr
}

// NameServers returns the addresses of the Services of which this server is an endpoint, or else its own.
// Headless says whether Services of that sort count.
func (c *Catalog) NameServers(d cluster.Dependent, side cluster.Side, headless bool) (servers []NameServer) {
	selected, seen := false, map[NameServer]bool{}
	add := func(name string, address netip.Addr) {
		if server := (NameServer{name, address}); address.IsValid() && !seen[server] {
			seen[server], servers = true, append(servers, server)
		}
	}
	for _, local := range c.Local {
		for slice := range c.SlicesAt(d, local).All() {
			selected = true
			service, _ := c.Service(d, cluster.Services, slice.Service)
			if service.Type == cluster.Headless && headless {
				for peers := range c.Slices(d, cluster.Services, service.Key).All() {
					for endpoint := range peers.Endpoints.All() {
						add(EndpointName(endpoint, string(service.Key)), endpoint.Address)
					}
				}
				continue
			}
			for host := range service.Hosts(side).All() {
				add(string(service.Key), host.Address)
			}
		}
	}
	if !selected {
		for _, local := range c.Local {
			add("", local)
		}
	}
	return servers
}

// Addresses returns the records of a type, or of both for dns.TypeANY, that give the servers one name.
func Addresses(servers []NameServer, name string, qtype uint16, ttl uint32) (records []dns.RR) {
	var seen []netip.Addr
	for _, server := range servers {
		if (qtype == dns.TypeANY || pipeline.AddressType(server.Address) == qtype) && !slices.Contains(seen, server.Address) {
			seen, records = append(seen, server.Address), append(records, pipeline.AddressRecord(name, ttl, server.Address))
		}
	}
	return records
}

// EndpointName puts an endpoint's label in front of a name.
func EndpointName(endpoint cluster.Endpoint, parent string) string {
	if endpoint.Hostname != "" {
		return endpoint.Hostname + "." + parent
	}
	return string(append(append(cluster.AppendDashed(make([]byte, 0, 128), endpoint.Address), '.'), parent...))
}
