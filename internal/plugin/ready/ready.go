// Package ready serves the readiness probe.
package ready

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the ready directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "ready", Parse: parse} }

// probeKey makes the blocks of one Corefile that share an address share a verdict.
type probeKey struct {
	generation *plugin.Generation
	address    string
}

func parse(s *plugin.Setup) plugin.Builder {
	address, continuously := s.Line().ListenAddress(":8181"), false
	s.Line().Options(corefile.Options{"monitor": func(o *corefile.Args) {
		continuously = o.OneOf("the mode", "until-ready", "continuously") == "continuously"
	}})
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		p, err := plugin.Share(env, probeKey{env.Generation, address}, func() (*probe, func(context.Context), error) {
			return &probe{stopping: env.Stopping}, nil, nil
		})
		if err != nil {
			return nil, err
		}
		for _, stage := range env.Later {
			if readier, ok := stage.Handler.(plugin.Readier); ok {
				p.checks = append(p.checks, &check{name: stage.Name, readier: readier, continuously: continuously})
			}
		}
		env.Endpoints = append(env.Endpoints, plugin.Endpoint{Address: address, Pattern: "/ready", Handler: p})
		return next, nil
	}
}

type probe struct {
	stopping <-chan struct{}
	checks   []*check
}

type check struct {
	name         string
	readier      plugin.Readier
	continuously bool
	passed       atomic.Bool
}

func (p *probe) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	var waiting []string
	for _, c := range p.checks {
		if c.continuously || !c.passed.Load() {
			c.passed.Store(c.readier.Ready())
		}
		if !c.passed.Load() && !slices.Contains(waiting, c.name) {
			waiting = append(waiting, c.name)
		}
	}
	select {
	case <-p.stopping:
		waiting = []string{"Shutting down"}
	default:
	}
	text := "OK"
	if len(waiting) > 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
		text = strings.Join(waiting, ",")
	}
	_, _ = io.WriteString(w, text)
}
