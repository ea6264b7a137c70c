package facts

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	// sampleSize is the number of Services of each sort that replicas are asked for. A replica that has fallen
	// behind is wrong about the latest changes first, so few are enough.
	sampleSize = 5
	// watchLag is far more than a change takes to reach a replica that works.
	watchLag = 5 * time.Second
	// maxAddresses keeps an answer within one message.
	maxAddresses = 1000
)

// Name is a Service, and the addresses of one family that the API gives it.
type Name struct {
	Namespace, Service string
	Headless           bool
	Addresses          []netip.Addr
	Changed            time.Time
}

type slimService struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ClusterIPs []string `json:"clusterIPs"`
		Ports      []port   `json:"ports"`
	} `json:"spec"`
}

type port struct {
	Port int `json:"port"`
}

// readServices goes through all Services once, and keeps a few.
func (c *Cluster) readServices(ctx context.Context, client *kube.Client) {
	var (
		settled  = c.Now.Add(-c.lag())
		latest   []*Name
		headless = map[[2]string]*Name{}
	)
	c.Holders = map[netip.Addr]string{}
	c.ServiceCount.Err = kube.Resource[slimService](kube.Services).Each(ctx, client, kube.Selection{}, func(s slimService) {
		c.ServiceCount.Value++
		name := s.name()
		for _, text := range s.Spec.ClusterIPs {
			if address, err := netip.ParseAddr(text); err == nil && slices.Contains(s.Spec.Ports, port{survey.Port}) {
				c.Holders[address] = survey.Name(&s.Metadata)
			}
		}
		if name.Headless {
			headless[[2]string{name.Namespace, name.Service}] = name
		} else if name.Addresses != nil && name.Changed.Before(settled) {
			latest = keepLatest(latest, name)
		}
	})
	if c.Names.Err = c.ServiceCount.Err; c.Names.Err != nil {
		return
	}
	more, err := readHeadless(ctx, client, headless, settled)
	if c.Names = try(append(latest, more...), err); err == nil {
		slices.SortFunc(c.Names.Value, latestFirst)
	}
}

func (s slimService) name() *Name {
	name := &Name{Namespace: s.Metadata.Namespace, Service: s.Metadata.Name, Changed: lastChange(&s.Metadata)}
	if len(s.Spec.ClusterIPs) > 0 {
		name.Headless = s.Spec.ClusterIPs[0] == corev1.ClusterIPNone
		if address, err := netip.ParseAddr(s.Spec.ClusterIPs[0]); err == nil {
			name.Addresses = []netip.Addr{address}
		}
	}
	return name
}

// lag is how long after a change a sound replica may still give the old answer. CoreDNS's cache can hold it for
// the record's TTL.
func (c *Cluster) lag() time.Duration {
	const usualTTL = 5
	longest := 0
	for w, config := range c.Configs {
		if config.Err != nil || w.Server == survey.Keeldns || len(w.Pods) == 0 {
			continue
		}
		for _, watcher := range config.Value.Watchers() {
			ttl := usualTTL
			if args, _ := Option(watcher.Directive, "ttl"); len(args) == 1 {
				ttl, _ = strconv.Atoi(args[0])
			}
			if watcher.In.Has("cache") {
				longest = max(longest, ttl, usualTTL)
			}
		}
	}
	return watchLag + time.Duration(longest)*time.Second
}

func latestFirst(a, b *Name) int {
	return cmp.Or(b.Changed.Compare(a.Changed), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Service, b.Service))
}

func keepLatest(names []*Name, name *Name) []*Name {
	i, _ := slices.BinarySearchFunc(names, name, latestFirst)
	return slices.Insert(names, i, name)[:min(len(names)+1, sampleSize)]
}

// readHeadless picks the headless Services whose endpoints changed last. They show a watch on EndpointSlices that
// has stopped while that on Services goes on.
func readHeadless(ctx context.Context, client *kube.Client, all map[[2]string]*Name, settled time.Time) (names []*Name, err error) {
	if len(all) == 0 {
		return nil, nil
	}
	where := kube.Selection{Labels: corev1.IsHeadlessService, OnlyMetadata: true}
	err = kube.Resource[metav1.PartialObjectMetadata](kube.EndpointSlices).Each(ctx, client, where, func(s metav1.PartialObjectMetadata) {
		name := all[[2]string{s.Namespace, s.Labels[discoveryv1.LabelServiceName]}]
		if changed := lastChange(&s.ObjectMeta); name != nil && changed.After(name.Changed) {
			name.Changed = changed
		}
	})
	if err != nil {
		return nil, err
	}
	for _, name := range all {
		if name.Changed.Before(settled) {
			names = keepLatest(names, name)
		}
	}
	for _, name := range names {
		if err := name.readEndpoints(ctx, client); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(names, func(n *Name) bool { return len(n.Addresses) > maxAddresses || !n.Changed.Before(settled) }), nil
}

func (n *Name) readEndpoints(ctx context.Context, client *kube.Client) error {
	where := kube.Selection{Namespace: n.Namespace, Labels: discoveryv1.LabelServiceName + "=" + n.Service}
	err := kube.EndpointSlices.Each(ctx, client, where, func(s discoveryv1.EndpointSlice) {
		if changed := lastChange(&s.ObjectMeta); changed.After(n.Changed) {
			n.Changed = changed
		}
		for _, endpoint := range s.Endpoints {
			for _, text := range endpoint.Addresses {
				if address, err := netip.ParseAddr(text); err == nil && (endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready) {
					n.Addresses = append(n.Addresses, address)
				}
			}
		}
	})
	slices.SortFunc(n.Addresses, netip.Addr.Compare)
	if i := slices.IndexFunc(n.Addresses, netip.Addr.Is6); i > 0 {
		n.Addresses = n.Addresses[:i]
	}
	n.Addresses = slices.Compact(n.Addresses)
	return err
}

// stillHolds says whether the API gives the same now.
func (n *Name) stillHolds(ctx context.Context, client *kube.Client) (bool, error) {
	s, err := kube.Resource[slimService](kube.Services).Get(ctx, client, n.Namespace, n.Service)
	if err != nil {
		return false, err
	}
	now := s.name()
	if now.Headless {
		err = now.readEndpoints(ctx, client)
	}
	return now.Changed.Equal(n.Changed) && slices.Equal(now.Addresses, n.Addresses), err
}
