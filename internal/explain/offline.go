package explain

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/budget"
	"github.com/keeldns/keeldns/internal/check"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/server"
)

// Offline is a Corefile that no server runs.
type Offline struct {
	Pod *check.StandIn
	// Objects is the path of the cluster's manifests.
	Objects string
	// AskUpstreams lets queries leave this machine.
	AskUpstreams bool
	// Warn hears of Objects that the Corefile has no use for.
	Warn func(error)
}

// Open builds the Corefile. Call end afterwards.
func (o Offline) Open() (r Route, end func(), err error) {
	needsObjects := false
	adapt := func(blocks []corefile.Block) []corefile.Block {
		o.Pod.Adapt(blocks)
		for i, block := range blocks {
			// These would connect to a collector, and to the API server.
			blocks[i].Directives = slices.DeleteFunc(slices.Clone(block.Directives), func(d corefile.Directive) bool {
				needsObjects = needsObjects || d.Name == "kubernetes"
				return d.Name == "dnstap"
			})
		}
		if needsObjects && o.Objects == "" {
			return nil
		}
		return blocks
	}
	explainer, end, err := server.Rehearse(server.Options{
		Corefile: o.Pod.Corefile, Source: o.Pod, Adapt: adapt, Port: o.Pod.Port, Objects: o.Objects,
		Output: logging.NewOutput(io.Discard), Budget: budget.For(0),
	}, o.AskUpstreams)
	switch {
	case needsObjects && o.Objects == "":
		err = errors.New("the Corefile has a kubernetes directive, so name the cluster's manifests with -objects")
	case err == nil && !needsObjects && o.Objects != "":
		o.Warn(errors.New("the Corefile has no kubernetes directive, so -objects is not read"))
	}
	return Route{Entry: Station{Explainer: located{explainer, o.Pod}}}, end, err
}

// located speaks of the user's files in the place of the stand-in's.
type located struct {
	inspect.Explainer
	pod *check.StandIn
}

func (l located) About(ctx context.Context) (inspect.About, error) {
	about, err := l.Explainer.About(ctx)
	about.HostSearch = slices.DeleteFunc(about.HostSearch, func(domain string) bool { return strings.HasSuffix(domain, ".invalid.") })
	return about, err
}

func (l located) Explain(ctx context.Context, q inspect.Question) (inspect.Way, error) {
	way, err := l.Explainer.Explain(ctx, q)
	for i := range way.Steps {
		l.locate(&way.Steps[i].Rule)
	}
	l.locate(&way.Forecast.Rule)
	return way, err
}

func (l located) locate(rule *pipeline.Rule) {
	at := l.pod.Locate(corefile.Pos{File: rule.File, Line: rule.Line})
	rule.File, rule.Line = at.File, at.Line
}
