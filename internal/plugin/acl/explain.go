package acl

import (
	"net/netip"
	"slices"

	"github.com/keeldns/keeldns/internal/pipeline"
)

// explain names the policy that decides, which the tables no longer know.
func (l *list) explain(q *pipeline.Query, client netip.Addr) {
	for _, p := range l.policies {
		if p.covers(q.Type) && slices.ContainsFunc(p.networks, func(n netip.Prefix) bool { return n.Contains(client.WithZone("")) }) {
			does := [...]string{allow: "lets through", block: "refuses", filter: "gives an empty answer to", drop: "drops"}[p.action]
			q.Trace().Use(pipeline.RuleOf(p.line.Directive))
			q.Trace().Notef("%s this query from %s", does, client)
			return
		}
	}
}
