package kubernetes

import (
	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin/kubernetes/catalog"
)

type stage struct {
	*options
	catalog *catalog.Catalog
	byApex  map[string]*zone
	next    pipeline.Handler
}

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	if z := s.zoneOf(q.Name); z != nil {
		return z.Serve(q)
	}
	return s.next.Serve(q)
}

func (s *stage) zoneOf(name string) *zone {
	if apex := s.zones.Match(name); apex != "" {
		return s.byApex[apex]
	}
	return nil
}

// Ready implements plugin.Readier. A snapshot is enough, or replicas could not come back while the API server is down.
func (s *stage) Ready() bool { return s.catalog.Known(cluster.Untracked{}) }

// Catalog implements catalog.Source.
func (s *stage) Catalog() *catalog.Catalog { return s.catalog }
