package template

import (
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/wire"
)

// explain is for a template whose class, type and zones cover the query.
func (t *template) explain(q *pipeline.Query, matched bool) {
	trace := q.Trace()
	switch {
	case matched:
		trace.Use(t.line)
		trace.Notef("matches the name for type %s, with %s", dns.Type(q.Type), wire.RcodeName(t.rcode))
	case !t.fall.Contain(q.Name):
		trace.Use(t.line)
		trace.Notef("does not match the name for type %s, and has no fallthrough for it", dns.Type(q.Type))
		trace.Hintf(`Add "fallthrough" to the template, so that names which it does not match go on.`)
	}
}
