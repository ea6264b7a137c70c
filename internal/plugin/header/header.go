// Package header sets and clears flags of queries and replies.
package header

import (
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the header directive.
func Directive() plugin.Directive {
	return plugin.Directive{Name: "header", Repeats: true, Parse: parse}
}

// action is what to do with one flag.
type action string

const (
	keep  action = ""
	set   action = "set"
	unset action = "clear"
)

func (a action) on(flag *bool) {
	if a != keep {
		*flag = a == set
	}
}

type stage struct {
	next       pipeline.Handler
	queryRD    action
	aa, ra, rd action
}

func parse(s *plugin.Setup) plugin.Builder {
	var h stage
	for _, line := range s.Lines {
		if len(line.Block) == 0 {
			line.Errorf("changes no flag").Hint(`give it a block with a line such as "response set ra"`)
		}
		line.Lines(h.parseRule)
	}
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		built := h
		built.next = next
		return &built, nil
	}
}

func (h *stage) parseRule(rule *corefile.Args) {
	onQuery := strings.EqualFold(rule.Name, "query")
	if !onQuery && !strings.EqualFold(rule.Name, "response") {
		rule.Errorf(`a line must start with "query" or "response"`).Hint(`write, for example, "response set ra"`)
	}
	do := action(rule.OneOf("the action", string(set), string(unset)))
	for more := true; more; more = rule.More() {
		switch flag := rule.OneOf("the flag", "aa", "ra", "rd"); {
		case onQuery && flag == "rd":
			h.queryRD = do
		case onQuery:
			if do == set { // The queries that we send never have these two, so they need no clearing.
				rule.Errorf("setting %s is not supported, since it has no meaning in a query", flag).Hint(`write "response set %s"`, flag)
			}
		case flag == "aa":
			h.aa = do
		case flag == "ra":
			h.ra = do
		default:
			h.rd = do
		}
	}
}

func (h *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	asked := q.RecursionDesired
	h.queryRD.on(&q.RecursionDesired)
	a := h.next.Serve(q)
	q.RecursionDesired = asked
	if a.Plugin != "" { // A bare failure is the server's, and claims neither authority nor recursion.
		h.aa.on(&a.Authoritative)
		h.ra.on(&a.RecursionAvailable)
		h.rd.on(&a.RecursionDesired)
	}
	return a
}
