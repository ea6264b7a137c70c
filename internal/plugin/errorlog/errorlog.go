// Package errorlog is the errors directive: it logs why queries failed.
package errorlog

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

// Directive returns the errors directive.
func Directive() plugin.Directive { return plugin.Directive{Name: "errors", Parse: parse} }

// rule is a consolidate line.
type rule struct {
	period    time.Duration
	pattern   *regexp.Regexp
	level     logging.Level
	showFirst bool
}

func parse(s *plugin.Setup) plugin.Builder {
	var rules []rule
	s.Line().Accept("stdout")
	s.Line().Options(corefile.Options{
		"stacktrace": func(*corefile.Args) { s.Settings.Stacktrace = true },
		"consolidate": func(o *corefile.Args) {
			r := rule{period: o.Duration("the period", 0), pattern: o.Regexp("the pattern"), level: logging.Error}
			if o.More() && o.Peek() != "show_first" {
				r.level = logging.Level("[" + strings.ToUpper(o.OneOf("the level", "error", "warning", "info", "debug")) + "] ")
			}
			r.showFirst = o.Accept("show_first")
			rules = append(rules, r)
		},
	})
	return func(env *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		h := &handler{log: env.Log, next: next}
		for _, r := range rules {
			t := &tally{rule: r, log: env.Log}
			h.tallies = append(h.tallies, t)
			env.OnEnd(t.report)
		}
		return h, nil
	}
}

type handler struct {
	log     logging.Logger
	tallies []*tally
	next    pipeline.Handler
}

func (h *handler) Serve(q *pipeline.Query) *pipeline.Answer {
	a := h.next.Serve(q)
	if a.Err != nil && !q.Traced() {
		h.note(q, a)
	}
	return a
}

func (h *handler) note(q *pipeline.Query, a *pipeline.Answer) {
	level, cause := logging.Error, a.Err.Error()
	for _, t := range h.tallies {
		if t.pattern.MatchString(cause) {
			if first := t.add(); !first || !t.showFirst {
				return
			}
			level = t.level
			break
		}
	}
	h.log.Logf(level, "%d %s %s: %s", a.Rcode, q.Name, dns.Type(q.Type), cause)
}

// tally counts the errors that match a rule, for one period at a time.
type tally struct {
	rule
	log logging.Logger

	mu    sync.Mutex
	count int
}

func (t *tally) add() (first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count++; t.count == 1 {
		time.AfterFunc(t.period, t.report)
	}
	return t.count == 1
}

func (t *tally) report() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count > 1 || t.count == 1 && !t.showFirst {
		t.log.Logf(t.level, "%d errors like '%s' occurred in last %s", t.count, t.pattern, t.period)
	}
	t.count = 0
}
