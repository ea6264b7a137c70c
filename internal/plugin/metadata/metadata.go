// Package metadata lets logs, templates, rewrites and views read what other directives know about a query.
package metadata

import (
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the metadata directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "metadata", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	zones := s.Line().Zones(s.Zones)
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return stage{next, &sources{zones, plugin.Find[pipeline.MetadataSource](env)}}, nil
	}
}

type stage struct {
	pipeline.Handler
	sources *sources
}

// Sources is for the block's sites, which need metadata before any stage runs.
func (s stage) Sources() pipeline.MetadataSource { return s.sources }

type sources struct {
	zones dnsname.Zones
	all   []pipeline.MetadataSource
}

func (s *sources) Metadata(q *pipeline.Query, label string) (string, bool) {
	if !s.zones.Contain(q.Asked()) {
		return "", false
	}
	for _, source := range s.all {
		if value, ok := source.Metadata(q, label); ok {
			return value, true
		}
	}
	return "", false
}
