// Package view lets a server block take only the queries that meet its conditions.
package view

import (
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/expression"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the view directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "view", Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	name := s.Line().Word("the view's name")
	conditions := &expression.Set{HasMetadata: s.Has("metadata")}
	s.Line().Options(corefile.Options{"expr": conditions.ReadCondition})
	s.Settings.View = name
	s.Settings.Filter = func(q *pipeline.Query) bool {
		_, holds, _ := conditions.Evaluate(q, nil) // An expression that fails is not true.
		return holds
	}
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) { return stage{next, name}, nil }
}

// stage is there only to give metadata.
type stage struct {
	pipeline.Handler
	name string
}

func (s stage) Metadata(_ *pipeline.Query, label string) (string, bool) {
	if label != "view/name" {
		return "", false
	}
	return s.name, true
}
