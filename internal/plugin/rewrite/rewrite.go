// Package rewrite changes queries on their way to later stages, and answers on their way back.
package rewrite

import (
	"slices"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
)

// rule is one line of rewrite.
type rule struct {
	// names is nil if the rule does not go by the query's name.
	names *matcher
	// stop makes this the last rule for a query that it matches.
	stop   bool
	action action
	line   pipeline.Rule
}

// action is what a kind of rule does.
type action interface {
	// apply changes the query if the rule matches it. The amendment, if not nil, is for the answer.
	apply(q *pipeline.Query) (matched bool, later amendment, err error)
}

// amendment changes an answer. The query is still as the rules left it.
type amendment interface {
	amend(q *pipeline.Query, a *pipeline.Answer)
}

type stage struct {
	rules []rule
	index *index
	next  pipeline.Handler
}

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	name, qtype, class, edns, size, options := q.Name, q.Type, q.Class, q.EDNS, q.UDPSize, q.Options
	a := s.serve(q)
	q.Name, q.Type, q.Class, q.EDNS, q.Options = name, qtype, class, edns, options
	if !edns {
		q.UDPSize = size
	}
	return a
}

func (s *stage) serve(q *pipeline.Query) *pipeline.Answer {
	amendments := make([]amendment, 0, 4)
	room := make([]int, 0, 16)
	for candidates := s.index.candidates(room, q.Name, 0); len(candidates) > 0; {
		at, name := candidates[0], q.Name
		matched, later, err := s.rules[at].action.apply(q)
		if matched && q.Traced() {
			later = s.rules[at].explain(q, later)
		}
		if err != nil {
			return q.Fail(dns.RcodeServerFailure, err)
		}
		if later != nil {
			amendments = append(amendments, later)
		}
		if matched && s.rules[at].stop {
			break
		}
		if candidates = candidates[1:]; q.Name != name {
			candidates = s.index.candidates(room, q.Name, at+1)
		}
	}
	a := s.next.Serve(q)
	for _, later := range slices.Backward(amendments) {
		later.amend(q, a)
	}
	return a
}

// editRecords calls edit for each record of an answer, streamed ones included.
func editRecords(a *pipeline.Answer, edit func(rr dns.RR, inAnswer bool)) {
	for i, section := range [...][]dns.RR{a.Answer, a.Ns, a.Extra} {
		for _, rr := range section {
			edit(rr, i == 0)
		}
	}
	if stream := a.Stream; stream != nil {
		a.Stream = func(yield func(dns.RR) bool) {
			for rr := range stream {
				if edit(rr, true); !yield(rr) {
					return
				}
			}
		}
	}
}
