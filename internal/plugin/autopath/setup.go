package autopath

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the autopath directive. Of several in a block, the last one counts.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "autopath", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) (build plugin.Builder) {
	for i, line := range s.Lines {
		if build = read(line, s); i < len(s.Lines)-1 {
			line.Warnf("this line has no effect, since a later one replaces it").Hint("keep one")
		}
	}
	return build
}

func read(line *corefile.Args, s *plugin.Setup) plugin.Builder {
	var zones dnsname.Zones
	for line.Left() > 1 {
		zones = append(zones, line.Zone("the zone")...)
	}
	if zones == nil {
		zones = s.Zones
	}
	word := line.Word("a resolv.conf file or @kubernetes")
	if line.Failed() {
		return nil
	}
	var source func(env *plugin.Env) (plugin.SearchPathSource, error)
	if name, ok := strings.CutPrefix(word, "@"); !ok {
		source = readFile(line, s.Source, word)
	} else if checkSource(line, s, name) {
		source = func(env *plugin.Env) (plugin.SearchPathSource, error) {
			if found := plugin.Find[plugin.SearchPathSource](env); len(found) > 0 {
				return found[0], nil
			}
			return nil, fmt.Errorf("%s knows no search paths", name)
		}
	} else {
		return nil
	}
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		paths, err := source(env)
		successes := env.Metrics.Counters("coredns_autopath_success_total", "Queries that a walk of the search path answered.", "server")
		return &stage{zones, paths, next, successes}, err
	}
}

// checkSource reports whether the block has the named directive to ask.
func checkSource(line *corefile.Args, s *plugin.Setup, name string) bool {
	at := slices.IndexFunc(s.Block.Directives, func(d corefile.Directive) bool { return d.Name == name })
	verifies := func(option corefile.Directive) bool { return strings.EqualFold(option.String(), "pods verified") }
	switch {
	case at < 0:
		line.Warnf("has no effect, since the server block has no %q", name).Hint("write @kubernetes, in the block that has kubernetes")
	case name != "kubernetes":
		line.Errorf("%s knows no search paths", name).Hint("write @kubernetes, or name a resolv.conf file")
	case !slices.ContainsFunc(s.Block.Directives[at].Block, verifies):
		line.Warnf("has no effect, since kubernetes does not know which pod asks").Hint(`give kubernetes the option "pods verified"`)
	}
	return at >= 0
}
