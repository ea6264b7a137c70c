package acl

import (
	"net/netip"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the acl directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "acl", Repeats: true, Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	lists := map[string][]listing{}
	for position, line := range s.Lines {
		zones := line.Zones(s.Zones)
		var policies []*policy
		line.Lines(func(option *corefile.Args) { policies = append(policies, readPolicy(option)) })
		list := newList(policies)
		for _, p := range policies {
			if !p.decides && !p.line.Failed() {
				p.line.Warnf("this rule can never match: those above it take all its queries").Hint("put the narrower rule first")
			}
		}
		for _, zone := range zones {
			lists[zone] = append(lists[zone], listing{list, position, zone})
		}
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		denied := func(how string) *metrics.Counters {
			return env.Metrics.Counters("coredns_acl_"+how+"_requests_total", "Queries that acl "+how+".", "server", "zone", "view")
		}
		return &stage{
			lists:   lists,
			next:    next,
			allowed: env.Metrics.Counters("coredns_acl_allowed_requests_total", "Queries that acl let through.", "server", "view"),
			denied:  map[action]*metrics.Counters{block: denied("blocked"), filter: denied("filtered"), drop: denied("dropped")},
		}, nil
	}
}

func readPolicy(line *corefile.Args) *policy {
	actions := map[string]action{"allow": allow, "block": block, "filter": filter, "drop": drop}
	p := &policy{line: line, action: actions[strings.ToLower(line.Name)]}
	if p.action == undecided {
		line.Errorf("unknown action").Hint("start the line with allow, block, filter or drop")
	}
	var anyType, anyNetwork bool
	for line.More() && !line.Failed() {
		section := line.OneOf("the word after the action", "type", "net")
		if atSectionEnd(line) {
			line.Errorf("nothing follows %q", section).Hint(`list some, or write "%s *"`, section)
		}
		for !atSectionEnd(line) && !line.Failed() {
			switch star := line.Accept("*"); {
			case star && section == "type":
				anyType = true
			case star:
				anyNetwork = true
			case section == "type":
				p.types = append(p.types, line.Type("each type"))
			default:
				p.networks = append(p.networks, unmapped(line.Network("each source")))
			}
		}
	}
	if anyType {
		p.types = nil
	}
	if anyNetwork || len(p.networks) == 0 {
		p.networks = everywhere()
	}
	if line.Failed() {
		p.networks = nil // It must not seem to shadow the others.
	}
	return p
}

func atSectionEnd(line *corefile.Args) bool {
	return !line.More() || strings.EqualFold(line.Peek(), "type") || strings.EqualFold(line.Peek(), "net")
}

// unmapped turns ::ffff:10.0.0.0/104 into 10.0.0.0/8, as clients' addresses are.
func unmapped(network netip.Prefix) netip.Prefix {
	if network.Addr().Is4In6() {
		return netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network
}
