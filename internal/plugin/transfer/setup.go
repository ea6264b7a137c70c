package transfer

import (
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/keeldns/keeldns/internal/ask"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the transfer directive.
func Directive() plugin.Directive { return plugin.Directive{Name: name, Repeats: true, Parse: parse} }

// rule is one transfer line.
type rule struct {
	zones       dnsname.Zones
	anyone      bool
	secondaries []netip.AddrPort
	source      netip.Addr // Of NOTIFY messages.
}

func (r *rule) allows(client netip.Addr) bool {
	return r.anyone || slices.ContainsFunc(r.secondaries, func(s netip.AddrPort) bool { return sameHost(s.Addr(), client) })
}

// sameHost allows for a link-local address, whose interface people give by name, and listeners by number.
func sameHost(listed, client netip.Addr) bool {
	if listed == client || listed.WithZone("") != client.WithZone("") {
		return listed == client
	}
	link, err := net.InterfaceByName(listed.Zone())
	return err == nil && strconv.Itoa(link.Index) == client.Zone()
}

type rules []*rule

// match returns the first rule with the longest zone that a name is under, or nil.
func (all rules) match(name string) (best *rule) {
	longest := 0
	for _, r := range all {
		if length := len(r.zones.Match(name)); length > longest {
			best, longest = r, length
		}
	}
	return best
}

func parse(s *plugin.Setup) plugin.Builder {
	var all rules
	for _, line := range s.Lines {
		r := &rule{zones: line.Zones(s.Zones)}
		line.Options(corefile.Options{"to": r.parseTo, "source": func(option *corefile.Args) {
			if r.source.IsValid() {
				option.Errorf("can stand only once")
			}
			r.source = option.Address("the source")
		}})
		if !slices.ContainsFunc(line.Block, func(option corefile.Directive) bool { return option.Name == "to" }) {
			line.Errorf("names nobody to transfer to").Hint(`give it a block with "to ADDRESS", or "to *" for anyone`)
		}
		all = append(all, r)
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		startNotifying(env, all)
		return &stage{next, all, plugin.Find[plugin.ZoneSource](env), env.Log}, nil
	}
}

func (r *rule) parseTo(option *corefile.Args) {
	for _, word := range option.Some("the address") {
		if word == "*" {
			r.anyone = true
			continue
		}
		to, ok := ask.ParseAddress(word)
		if !ok {
			option.Errorf("%q is not an IP address", word).Hint(`write ADDRESS, ADDRESS:PORT or *; for a network, use "to *" and acl`)
		}
		if to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port()); !slices.Contains(r.secondaries, to) {
			r.secondaries = append(r.secondaries, to)
		}
	}
}
