package rewrite

import (
	"slices"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// wholeLine spells a rule that has a block as if it stood on one line.
func wholeLine(d corefile.Directive) pipeline.Rule {
	d.Args = slices.Clone(d.Args)
	for _, option := range d.Block {
		d.Args = append(d.Args, option.String())
	}
	return pipeline.RuleOf(d)
}

// explain charges a rule that has matched with its changes to the query, and later with those to the answer.
func (r *rule) explain(q *pipeline.Query, later amendment) amendment {
	q.Trace().Use(r.line)
	if q.Trace().NoteQuery(q); later == nil {
		return nil
	}
	if _, renamed := later.(*renaming); !renamed {
		q.Trace().Notef("matches")
	}
	return tracedAmendment{later, r.line}
}

type tracedAmendment struct {
	amendment
	line pipeline.Rule
}

func (t tracedAmendment) amend(q *pipeline.Query, a *pipeline.Answer) {
	q.Trace().Use(t.line)
	t.amendment.amend(q, a)
	q.Trace().NoteAnswer(q, a)
}
