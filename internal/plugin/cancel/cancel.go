// Package cancel stops the work on a query once its client will have given up.
package cancel

import (
	"time"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// defaultTimeout lies just past the five seconds that stub resolvers wait.
const defaultTimeout = 5001 * time.Millisecond

// Directive returns the cancel directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "cancel", Repeats: true, Parse: parse}
}

func parse(s *plugin.Setup) plugin.Builder {
	var timeout time.Duration
	for i, line := range s.Lines {
		if timeout = defaultTimeout; line.More() {
			timeout = line.Duration("the timeout", time.Nanosecond)
		}
		if i > 0 {
			line.Warnf("overrides the one at %s", s.Lines[i-1].Pos).Hint("keep one of the two")
		}
	}
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
			outer := q.Deadline
			if outer == 0 || timeout < outer.Sub(q.Now) {
				q.Deadline = q.Now.Add(timeout)
			}
			a := next.Serve(q)
			q.Deadline = outer
			return a
		}), nil
	}
}
