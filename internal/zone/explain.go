package zone

import "github.com/keeldns/keeldns/internal/pipeline"

func (s *Server) explain(q *pipeline.Query, origin string, m match) {
	t := q.Trace()
	if rule, ok := s.Rules[origin]; ok {
		t.Use(rule)
	}
	switch m.outcome {
	case exists:
		t.Notef("finds the name in the zone %s", origin)
	case wildcard:
		t.Notef("finds the wildcard %s in the zone %s", m.owner, origin)
	case delegated:
		t.Notef("finds that the zone %s delegates %s", origin, m.owner)
	case redirected:
		t.Notef("finds a DNAME record at %s in the zone %s", m.owner, origin)
	case missing:
		t.Notef("finds no such name in the zone %s", origin)
	}
}
