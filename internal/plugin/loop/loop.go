// Package loop takes out upstreams that forward back to the server.
package loop

import (
	"context"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the loop directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "loop", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		for _, finder := range plugin.Find[plugin.LoopFinder](env) {
			env.WhenServing(func(context.Context) { finder.FindLoops(s.Zones) })
		}
		return stage{next}, nil
	}
}

// stage only shows the directive in coredns_plugin_enabled: it is forward that sees a probe come back.
type stage struct{ pipeline.Handler }
