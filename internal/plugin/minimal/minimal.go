// Package minimal leaves the authority and additional sections out of positive answers.
package minimal

import (
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the minimal directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "minimal", Repeats: true, Parse: func(*plugin.Setup) plugin.Builder { return build }}
}

func build(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
	return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
		a := next.Serve(q)
		if a.Kind() == pipeline.Positive {
			a.Ns, a.Extra = nil, nil
		}
		return a
	}), nil
}
