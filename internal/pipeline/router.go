package pipeline

import (
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// Site is one zone of one server block, at one listening address.
type Site struct {
	// Server, Zone and View are the values of the metric labels of those names.
	Server, Zone, View string
	Handler            Handler
	// Rule is the server block's first line.
	Rule Rule
	// Filter, if not nil, says whether the site takes a query. It records in q.Reuse what its verdict depends on.
	Filter func(q *Query) bool
	// Metadata is nil without the metadata directive.
	Metadata MetadataSource
}

// Router gives each query at a listening address to the site with the longest matching zone.
type Router struct {
	sites    map[string][]*Site
	unrouted *Site
	anyClass bool
}

// NewRouter returns a Router without sites. Queries that no site takes go to unrouted.
func NewRouter(unrouted *Site) *Router {
	return &Router{sites: map[string][]*Site{}, unrouted: unrouted}
}

// Add adds a site, behind any others of its zone. Once one takes any class, all get queries of any class.
func (r *Router) Add(site *Site, anyClass bool) {
	r.sites[site.Zone] = append(r.sites[site.Zone], site)
	r.anyClass = r.anyClass || anyClass
}

// Serve routes q.
func (r *Router) Serve(q *Query) *Answer {
	q.asked, q.metadata = q.Name, nil
	if q.Site = r.route(q); q.trace != nil {
		q.trace.noteSite(q, q.Site, true)
	}
	return q.Site.Handler.Serve(q)
}

func (r *Router) route(q *Query) *Site {
	if q.Class != dns.ClassINET && !r.anyClass {
		return r.unrouted
	}
	found := r.unrouted
	for zone := q.Name; ; zone = dnsname.Parent(zone) {
		if site := r.accepting(zone, q); site != nil {
			// The DS records of a zone's apex belong to its parent.
			if found = site; q.Type != dns.TypeDS || zone != q.Name {
				return found
			}
		}
		if zone == "." {
			return found
		}
	}
}

func (r *Router) accepting(zone string, q *Query) *Site {
	for _, site := range r.sites[zone] {
		if q.Site = site; site.Filter == nil || site.Filter(q) {
			return site
		}
		if q.trace != nil {
			q.trace.noteSite(q, site, false)
		}
	}
	return nil
}
