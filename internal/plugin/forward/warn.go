package forward

import (
	"net/netip"
	"slices"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/plugin"
)

// warn reports what is wrong with a rule that parses. It keeps in taken the zones that rules leave nothing of.
func warn(s *plugin.Setup, line *corefile.Args, r *rule, taken map[string]bool) {
	if line.Failed() {
		return
	}
	from := r.from[0]
	above := from
	for above != "." && !taken[above] {
		above = dnsname.Parent(above)
	}
	switch {
	case taken[above]:
		line.Warnf("can never match: an earlier forward takes all of %s", from).Hint("put the longer zone first, or list both upstreams on one line")
	case !s.Has("rewrite") && !slices.ContainsFunc(s.Zones, func(zone string) bool { return r.from.Contain(zone) || dnsname.Under(from, zone) }):
		line.Warnf("can never match: %s lies outside the server block's zones", from).Hint(`write "." to forward all that the block gets`)
	}
	for _, zone := range r.from {
		taken[zone] = taken[zone] || len(r.except) == 0 && len(r.next) == 0 && !r.nextOnNoData
	}
	for i, d := range r.destinations {
		ip := d.Address.Addr()
		switch {
		case slices.Contains(r.destinations[:i], d):
			line.Warnf("the upstream %s is listed twice, which gives no second try", line.Args[i+1]).Hint("remove one, or name another server")
		case listensAt(s, d.Address):
			line.Warnf("%s is this server block itself, so queries would go round in a loop", line.Args[i+1]).Hint("name a resolver outside the cluster")
		case ip.IsLoopback() && d.Address.Port() == 53:
			line.Warnf("%s is loopback, which in a pod is the pod itself and not the node", line.Args[i+1]).
				Hint("name a resolver that pods can reach, unless the server runs on the host's network")
		}
	}
}

func listensAt(s *plugin.Setup, address netip.AddrPort) bool {
	ip, bound := address.Addr(), s.Settings.Addresses
	here := slices.Contains(bound, ip) || bound == nil && (ip.IsLoopback() || ip.IsUnspecified())
	return here && slices.Contains(s.Ports, address.Port())
}
