// Package anyquery is the any directive. It gives queries of type ANY the short answer of RFC 8482.
package anyquery

import (
	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

const (
	name = "any"
	ttl  = 8482
)

// Directive returns the any directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: name, Repeats: true, Parse: func(*plugin.Setup) plugin.Builder { return build }}
}

func build(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
	return pipeline.HandlerFunc(func(q *pipeline.Query) *pipeline.Answer {
		if q.Type != dns.TypeANY || !q.WantsInternet() {
			return next.Serve(q)
		}
		a := q.Answer(name)
		a.Repeatable = true
		a.Answer = []dns.RR{&dns.HINFO{Hdr: pipeline.Header(q.Name, dns.TypeHINFO, ttl), Cpu: "ANY obsoleted", Os: "See RFC 8482"}}
		return a
	}), nil
}
