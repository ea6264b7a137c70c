// Package k8sexternal publishes the addresses at which Services are reached from outside the cluster.
package k8sexternal

import (
	"cmp"
	"errors"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

const pluginName = "k8s_external"

// Directive returns the k8s_external directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: pluginName, Repeats: true, Parse: parse}
}

type options struct {
	zones, fallthroughs dnsname.Zones
	// apex holds the labels under which the zone's own name server lives.
	apex     string
	ttl      uint32
	headless bool
}

func parse(s *plugin.Setup) plugin.Builder {
	o := &options{apex: "dns", ttl: catalog.DefaultTTL}
	for i, line := range s.Lines {
		if o.zones = line.Zones(s.Zones); i < len(s.Lines)-1 {
			line.Warnf("its zones are replaced by those at %s", s.Lines[i+1].Pos).Hint("put all the zones on one line")
		}
		line.Options(corefile.Options{
			"apex":        o.readApex,
			"ttl":         func(a *corefile.Args) { o.ttl = catalog.ReadTTL(a) },
			"headless":    func(*corefile.Args) { o.headless = true },
			"fallthrough": func(a *corefile.Args) { o.fallthroughs = a.Fallthrough() },
		})
	}
	if !s.Has("kubernetes") {
		s.Line().Errorf("needs the kubernetes directive in the same server block").Hint(`add "kubernetes cluster.local"`)
	}
	return o.build
}

func (o *options) readApex(a *corefile.Args) {
	word := a.Word("the label")
	o.apex = strings.ToLower(strings.TrimSuffix(word, "."))
	if _, ok := dns.IsDomainName(o.apex); !ok || strings.Contains(o.apex, `\`) {
		a.Errorf("%q is not a DNS label", word)
	}
	catalog.IgnoreRest(a)
}

func (o *options) build(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
	sources := plugin.Find[catalog.Source](env)
	if len(sources) == 0 {
		return nil, errors.New("no kubernetes directive follows it")
	}
	s := &stage{zones: o.zones, byApex: map[string]*zone{}, next: next}
	for _, apex := range o.zones {
		own := dnsname.Join(o.apex, apex)
		s.byApex[apex] = &zone{
			Zone: catalog.Zone{
				Catalog: sources[0].Catalog(), Plugin: pluginName, Apex: apex, Server: "ns1." + own, Mailbox: "hostmaster." + own,
				TTL: o.ttl, SOATTL: o.ttl, Fallthrough: o.fallthroughs, Next: next,
			},
			own: own, primary: cmp.Or(catalog.ForwardZone(o.zones), apex), headless: o.headless,
		}
	}
	return s, nil
}
