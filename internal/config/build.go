package config

import (
	"fmt"
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Instance is a Config with its pipelines built.
type Instance struct {
	*plugin.Generation
	// Servers has an entry for each address, in the order of the Corefile.
	Servers []*Server
}

// Server is all that is served at one address.
type Server struct {
	Address
	// Pos is that of its first server block.
	Pos    corefile.Pos
	Router *pipeline.Router
	Sites  []Site
}

// Site is a zone of a Server.
type Site struct {
	Zone     string
	Settings *plugin.Settings
	Stages   []plugin.Stage
}

// MetadataStage is the stage that makes the later ones' metadata available.
type MetadataStage interface {
	Sources() pipeline.MetadataSource
}

// Build makes the pipelines. Queries that no block takes go to unrouted. On failure nothing is left running.
func (c *Config) Build(host *plugin.Host, unrouted pipeline.Handler) (*Instance, error) {
	instance := &Instance{Generation: plugin.NewGeneration()}
	servers := map[Address]*Server{}
	for _, block := range c.Blocks {
		handler, stages, err := block.build(host, instance.Generation)
		if err != nil {
			instance.End()
			return nil, err
		}
		if len(stages) == 0 {
			handler = unrouted
		}
		site := pipeline.Site{View: block.Settings.View, Handler: handler, Filter: block.Settings.Filter}
		site.Rule = pipeline.RuleOf(corefile.Directive{Pos: block.Pos, Name: block.Block.Keys[0], Args: block.Block.Keys[1:]})
		for _, stage := range stages {
			if m, ok := stage.Handler.(MetadataStage); ok {
				site.Metadata = m.Sources()
			}
		}
		for address, zone := range block.Sites() {
			server := servers[address]
			if server == nil {
				router := pipeline.NewRouter(&pipeline.Site{Server: address.String(), Zone: "dropped", Handler: unrouted})
				server = &Server{Address: address, Pos: block.Pos, Router: router}
				servers[address], instance.Servers = server, append(instance.Servers, server)
			}
			site.Server, site.Zone = address.String(), zone
			server.Router.Add(new(site), block.Settings.AnyClass)
			server.Sites = append(server.Sites, Site{zone, &block.Settings, stages})
		}
	}
	return instance, nil
}

func (b *Block) build(host *plugin.Host, generation *plugin.Generation) (pipeline.Handler, []plugin.Stage, error) {
	var (
		next   = &pipeline.Link{Stage: pipeline.HandlerFunc(end)}
		stages []plugin.Stage
	)
	for _, stage := range slices.Backward(b.stages) {
		env := &plugin.Env{Host: host, Generation: generation, Log: host.Log.Plugin(stage.name), Settings: &b.Settings, Later: stages}
		handler, err := stage.build(env, next)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %s: %w", stage.Pos, stage.name, err)
		}
		if link, _ := handler.(*pipeline.Link); link != next {
			next = &pipeline.Link{Rule: stage.rule, Stage: handler}
			stages = append([]plugin.Stage{{Name: stage.name, Handler: handler}}, stages...)
		}
	}
	generation.Stages = append(generation.Stages, stages...)
	return next, stages, nil
}

// end follows the last stage.
func end(q *pipeline.Query) *pipeline.Answer {
	return q.Fail(dns.RcodeServerFailure, pipeline.ErrUnanswered)
}
