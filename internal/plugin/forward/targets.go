package forward

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/textfile"
	"github.com/keeldns/keeldns/internal/upstream"
)

const (
	resolvConfEvery = time.Second
	lookupTimeout   = 5 * time.Second
)

// targets keeps a Group's servers in step with a rule's destinations.
type targets struct {
	rule  *rule
	group *upstream.Group

	mu        sync.Mutex
	addresses [][]netip.AddrPort // By destination.
}

func followTargets(env *plugin.Env, source corefile.Source, r *rule, group *upstream.Group) error {
	t := &targets{rule: r, group: group, addresses: make([][]netip.AddrPort, len(r.destinations))}
	for i, d := range r.destinations {
		var (
			addresses = []netip.AddrPort{d.Address}
			stamp     textfile.Stamp
			err       error
		)
		if d.host != "" && env.Offline {
			continue
		} else if d.host != "" {
			addresses, err = lookUp(env.Context, d.host, d.Address.Port(), r.resolvers)
		} else if d.file != "" {
			stamp = textfile.StampOf(d.file)
			addresses, err = readResolvConf(source, d.file)
		}
		if err != nil {
			return err
		}
		if t.set(i, addresses); d.file == "" {
			continue
		}
		env.Go(func(ctx context.Context) {
			textfile.Follow(ctx, d.file, stamp, resolvConfEvery, func() {
				if addresses, err := readResolvConf(source, d.file); err != nil {
					env.Log.Warningf("Keeping the upstreams from %s: %v", d.file, err)
				} else if len(addresses) == 0 {
					env.Log.Warningf("Keeping the upstreams from %s: it now lists no nameserver", d.file)
				} else if t.set(i, addresses) {
					env.Log.Infof("The upstreams from %s are now %v", d.file, addresses)
				}
			})
		})
	}
	return nil
}

func (t *targets) set(destination int, addresses []netip.AddrPort) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.Equal(t.addresses[destination], addresses) {
		return false
	}
	t.addresses[destination] = addresses
	var all []upstream.Target
	for i, d := range t.rule.destinations {
		if d.Protocol != upstream.UDP && d.ServerName == "" {
			d.ServerName = d.host
		}
		for _, d.Address = range t.addresses[i] {
			if !slices.Contains(all, d.Target) {
				all = append(all, d.Target)
			}
		}
	}
	t.group.SetTargets(all)
	return true
}

// lookUp resolves an upstream's host name, with the system's resolver unless others are given.
func lookUp(ctx context.Context, host string, port uint16, resolvers []netip.AddrPort) (addresses []netip.AddrPort, err error) {
	var ips []netip.Addr
	if len(resolvers) == 0 {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		ips, err = net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	}
	for _, resolver := range resolvers {
		if ips, err = askResolver(ctx, host, resolver); len(ips) > 0 {
			break
		}
	}
	if len(ips) == 0 && err != nil {
		return nil, fmt.Errorf("cannot resolve the upstream %s: %w", host, err)
	} else if len(ips) == 0 {
		return nil, fmt.Errorf("the upstream %s has no address", host)
	}
	for _, ip := range ips {
		addresses = append(addresses, netip.AddrPortFrom(ip.Unmap(), port))
	}
	return addresses, nil
}

func askResolver(ctx context.Context, host string, resolver netip.AddrPort) (ips []netip.Addr, err error) {
	for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
		reply, err := dns.ExchangeContext(ctx, new(dns.Msg).SetQuestion(dns.Fqdn(host), qtype), resolver.String())
		if err != nil {
			return ips, err
		}
		for _, rr := range reply.Answer {
			if ip, ok := pipeline.AddressOf(rr); ok {
				ips = append(ips, ip)
			}
		}
	}
	return ips, nil
}
