package hosts

import "github.com/keeldns/keeldns/internal/pipeline"

func (h *stage) explain(q *pipeline.Query, listed bool) {
	switch {
	case listed:
		q.Trace().Notef("lists the name")
	case !h.fallZones.Contain(q.Name):
		q.Trace().Notef("does not list the name, and has no fallthrough for it, so the query fails")
		q.Trace().Hintf(`Add "fallthrough" to the hosts block, so that names which it does not list go on.`)
	}
}
