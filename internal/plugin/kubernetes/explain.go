package kubernetes

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

// ClusterDomain implements plugin.ClusterSource.
func (s *stage) ClusterDomain() string { return s.primary }

// explain notes the objects behind a name. It states facts, and leaves the answer to Serve.
func (z *zone) explain(q *pipeline.Query) {
	t, untracked := q.Trace(), cluster.Untracked{}
	if z.State(untracked) == cluster.Restored {
		t.Notef("goes by a view of the cluster that was saved %s ago", time.Since(z.AsOf()).Round(time.Second))
	}
	labels, _ := z.Relative(q.Name)
	network, reverse := dnsname.ParseReverse(q.Name)
	switch n, ok := z.parseName(labels); {
	case !z.Known(untracked):
	case reverse && network.IsSingleIP():
		z.explainAddress(t, network.Addr())
	case !ok, z.reverse, n.namespace == "":
	case n.kind == podLabel:
		z.explainPod(t, &n)
	case !z.Shows(untracked, n.namespace):
		z.ExplainAbsent(t, z.kind, cluster.Key(n.service+"."+n.namespace))
	case n.service == "":
		t.Notef("finds namespace %s, which has no records itself", n.namespace)
	default:
		z.explainService(t, &n)
	}
}

func (z *zone) explainAddress(t *pipeline.Trace, address netip.Addr) {
	owners := z.ServicesAt(cluster.Untracked{}, cluster.Inside, address)
	for _, key := range owners {
		t.Notef("finds that %s is the cluster IP of Service %s", address, catalog.Named(key))
	}
	for slice := range z.SlicesAt(cluster.Untracked{}, address).All() {
		t.Notef("finds that %s is a ready endpoint in EndpointSlice %s", address, catalog.Named(slice.Key))
		owners = append(owners, slice.Service)
	}
	if len(owners) == 0 {
		t.Notef("finds no Service or ready endpoint at %s", address)
	}
}

func (z *zone) explainPod(t *pipeline.Trace, n *name) {
	address, isAddress := cluster.ParseDashed(n.service)
	switch pod, found := z.PodAt(cluster.Untracked{}, address, n.namespace); {
	case z.pods == podsDisabled:
		t.Notef("serves no names of pods")
		t.Hintf(`Add "pods verified" or "pods insecure" to the kubernetes block.`)
	case !z.Shows(cluster.Untracked{}, n.namespace):
		z.ExplainAbsent(t, z.kind, cluster.Key("."+n.namespace))
	case !isAddress:
	case z.pods == podsInsecure:
		t.Notef("takes the address from the name, and does not look for a Pod")
	case found:
		t.Notef("finds Pod %s at %s", catalog.Named(pod.Key), address)
	default:
		t.Notef("finds no Pod at %s in namespace %s", address, n.namespace)
	}
}

func (z *zone) explainService(t *pipeline.Trace, n *name) {
	service, ok := z.Service(cluster.Untracked{}, z.kind, n.key)
	if !ok {
		// With a label in front this is most likely a longer name, such as example.com, on its search path.
		if z.ExplainAbsent(t, z.kind, n.key); n.Endpoint == "" && len(t.Hints) == 0 {
			z.HintAbsent(t, z.kind, n.key)
		}
		return
	}
	title := fmt.Sprint(z.kind, " ", catalog.Named(n.key))
	if service.Type == cluster.ExternalName {
		if t.Notef("finds %s, an ExternalName for %q", title, service.ExternalName); z.hides(cluster.Untracked{}, service) {
			t.Notef("cannot serve it, since an alias must lead to a name")
		}
		return
	}
	c := z.censusOf(service)
	kind := "has the cluster IP " + catalog.Listed(service.ClusterIPs)
	if service.Type == cluster.Headless {
		kind = "is headless"
	}
	switch {
	case !z.scope.Endpoints && z.kind == cluster.Services:
		t.Notef("finds %s, which %s; noendpoints hides its endpoints", title, kind)
	case len(c.endpoints) > 0:
		t.Notef("finds %s, which %s", title, kind)
		t.Notef("finds its ready endpoints %s in EndpointSlice %s", catalog.Few(c.endpoints), catalog.Few(c.slices))
	default:
		t.Notef("finds %s, which %s and has no ready endpoints", title, kind)
		t.Hintf("No pod of %s is ready: see kubectl -n %s describe service %s", title, n.namespace, n.service)
	}
	if z.hides(cluster.Untracked{}, service) {
		t.Notef(`hides it, as "ignore empty_service" asks`)
	}
	z.explainFront(t, n, service, c)
}

// explainFront says why the labels before a Service's name select nothing, if so.
func (z *zone) explainFront(t *pipeline.Trace, n *name, service cluster.Service, c census) {
	whole := z.whole(cluster.Untracked{}, service, "")
	if n.Endpoint != "" {
		whole.Hosts, whole.Slices = "", z.Slices(cluster.Untracked{}, z.kind, service.Key)
	}
	switch selection := whole.Where(n.Filter); {
	case n.front == "", !selection.Empty():
	case n.Endpoint != "":
		t.Notef("finds no ready endpoint named %s", n.Endpoint)
		t.Hintf("Only a ready pod of %s has a name, and for a host name its spec needs hostname and subdomain.", catalog.Named(n.key))
	case n.Zone != "":
		t.Notef("finds no ready endpoint in the topology zone %s", n.Zone)
	default:
		t.Notef("finds no port %s", n.front)
		t.Hintf("The named ports of %s are: %s", catalog.Named(n.key), catalog.Few(c.ports))
	}
}

// census is the names of a Service's parts.
type census struct{ slices, endpoints, ports []string }

func (z *zone) censusOf(service cluster.Service) (c census) {
	for port := range service.Ports.All() {
		if port.Name != "" {
			c.ports = append(c.ports, fmt.Sprintf("_%s._%s", port.Name, port.Protocol))
		}
	}
	for slice := range z.Slices(cluster.Untracked{}, z.kind, service.Key).All() {
		c.slices = append(c.slices, slice.Key.Name())
		for endpoint := range slice.Endpoints.All() {
			c.endpoints = append(c.endpoints, cmp.Or(endpoint.Hostname, endpoint.Alias, endpoint.Address.String()))
		}
	}
	return c
}
