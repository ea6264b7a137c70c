package kubernetes

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

// maxSOATTL is CoreDNS's bound on how long a denial may be cached.
const maxSOATTL = 300

func (o *options) build(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
	store, err := openStore(env, o.connection, o.scope)
	if err != nil {
		return nil, err
	}
	s := &stage{options: o, next: next, byApex: map[string]*zone{}}
	s.catalog = &catalog.Catalog{
		Store: store, Namespaces: o.namespaces, Deadline: store.Created().Add(o.startupTimeout), Local: localAddresses(env.Settings),
	}
	for _, apex := range o.zones {
		s.byApex[apex] = newZone(o, catalog.Zone{
			Catalog: s.catalog, Plugin: pluginName, Apex: apex,
			Server: dnsname.Join(serverLabels, apex), Mailbox: dnsname.Join("hostmaster", apex),
			TTL: o.ttl, SOATTL: min(o.ttl, maxSOATTL), Fallthrough: o.fallthroughs, Next: next,
		})
	}

	warm := make(chan struct{})
	env.Warmups = append(env.Warmups, warm)
	env.Go(func(ctx context.Context) {
		defer close(warm)
		select {
		case <-store.Synced():
		case <-ctx.Done():
		case <-time.After(time.Until(s.catalog.Deadline)):
			if !s.Ready() {
				env.Log.Warningf("The API server has not been read within %s: cluster names fail until it is", o.startupTimeout)
			}
		}
	})
	return s, nil
}

// localAddresses returns those of the server's addresses that others could reach.
func localAddresses(settings *plugin.Settings) (local []netip.Addr) {
	all := settings.Addresses
	if len(all) == 0 || all[0].IsUnspecified() {
		all = nil
		assigned, _ := net.InterfaceAddrs() // Without them the zone's name server merely has no address.
		for _, address := range assigned {
			if network, err := netip.ParsePrefix(address.String()); err == nil {
				all = append(all, network.Addr())
			}
		}
	}
	for _, address := range all {
		if !address.IsLoopback() && (address.Is4() || address.IsGlobalUnicast()) {
			local = append(local, address)
		}
	}
	return local
}
