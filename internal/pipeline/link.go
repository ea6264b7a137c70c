package pipeline

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/wire"
)

// Link stands in front of a stage. It compares a traced query and its answer before and after, so that the effect of
// every directive shows in a Trace, whether or not it makes notes of its own.
type Link struct {
	Rule  Rule
	Stage Handler
}

// Serve implements Handler.
func (l *Link) Serve(q *Query) *Answer {
	if q.trace == nil {
		return l.Stage.Serve(q)
	}
	return q.trace.through(l, q)
}

// tracedStage is the stage at work.
type tracedStage struct {
	directive string // The rule may be one of its options.
	rule      Rule
	question  question // As last noted.
	explained bool     // It has made a note of its own.
}

func (t *Trace) through(l *Link, q *Query) *Answer {
	t.NoteQuery(q)
	caller := t.stage
	t.stage = tracedStage{directive: l.Rule.Directive(), rule: l.Rule, question: questionOf(q)}
	a := l.Stage.Serve(q)
	t.NoteAnswer(q, a)
	t.stage = caller
	return a
}

// lookUp has h answer another question for the stage at work.
func (t *Trace) lookUp(q *Query, h Handler) *Answer {
	caller := t.stage
	t.stage.question = questionOf(q)
	t.depth++
	a := h.Serve(q)
	t.depth--
	t.stage = caller
	return a
}

// question is what a stage may change of a Query.
type question struct {
	name         string
	qtype, class uint16
	size         uint16
	options      string
}

func questionOf(q *Query) question {
	options := make([]string, len(q.Options))
	for i, option := range q.Options {
		options[i] = fmt.Sprintf("%d=%s", option.Option(), option)
	}
	return question{q.Name, q.Type, q.Class, q.UDPSize, strings.Join(options, " ")}
}

// NoteQuery notes what the stage at work has changed of the query so far.
func (t *Trace) NoteQuery(q *Query) {
	t.noteTerms(q.Reuse)
	was, now := t.stage.question, questionOf(q)
	if t.stage.question = now; was.name != now.name || was.qtype != now.qtype {
		t.note(fmt.Sprintf("asks for %s %s", now.name, dns.Type(now.qtype)))
	}
	if was.class != now.class {
		t.note(fmt.Sprintf("asks in class %s", dns.Class(now.class)))
	}
	if was.options != now.options {
		t.note(fmt.Sprintf("sets the EDNS options to [%s]", now.options))
	} else if was.size != now.size {
		t.note(fmt.Sprintf("limits a reply over UDP to %d bytes", now.size))
	}
}

// outline is what a stage may change of an Answer.
type outline struct {
	rcode, records, others, options int
	owner, flags                    string
	ttl                             uint32
	rotates                         bool
}

func outlineOf(a *Answer) outline {
	o := outline{
		rcode: a.Rcode, records: len(a.Answer), others: len(a.Ns) + len(a.Extra), options: len(a.Options),
		ttl: math.MaxUint32, rotates: a.Rotate != wire.Span{},
	}
	if len(a.Answer) > 0 {
		o.owner = a.Answer[0].Header().Name
	}
	for rr := range a.Records() {
		o.ttl = min(o.ttl, rr.Header().Ttl)
	}
	for i, set := range [...]bool{a.Authoritative, a.RecursionDesired, a.RecursionAvailable} {
		if set {
			o.flags += " " + [...]string{"aa", "rd", "ra"}[i]
		}
	}
	return o
}

// NoteAnswer notes that the stage at work has made an answer, or else what it has changed of it so far.
func (t *Trace) NoteAnswer(q *Query, a *Answer) {
	t.noteTerms(q.Reuse)
	was, known := t.answers[a]
	now := outlineOf(a)
	if t.answers == nil {
		t.answers = map[*Answer]outline{}
	}
	switch t.answers[a] = now; {
	case errors.Is(a.Err, ErrNotAsked):
	case known:
		t.noteChanges(was, now)
	case errors.Is(a.Err, ErrUnanswered):
		t.note("no directive of the block answers, so the query fails")
	case a.Err != nil:
		t.note(fmt.Sprintf("answers %s: %v", wire.RcodeName(a.Rcode), a.Err))
	case t.stage.explained:
	case a.Drop:
		t.note("drops the query")
	case a.Stream != nil:
		t.note("would send the whole zone")
	default:
		t.note("answers " + wire.RcodeName(a.Rcode))
	}
	if !known && t.depth == 0 {
		t.Cause = t.lastNote
	}
}

func (t *Trace) noteChanges(was, now outline) {
	noteIf := func(changed bool, format string, args ...any) {
		if changed {
			t.note(fmt.Sprintf(format, args...))
		}
	}
	sameSize := was.records == now.records && was.others == now.others
	noteIf(was.rcode != now.rcode, "turns %s into %s", wire.RcodeName(was.rcode), wire.RcodeName(now.rcode))
	noteIf(was.records != now.records, "changes the number of records from %d to %d", was.records, now.records)
	noteIf(was.others > now.others, "leaves out the records beside the answer")
	noteIf(sameSize && was.owner != now.owner, "gives the records the name %s", now.owner)
	noteIf(sameSize && was.ttl != now.ttl, "changes the TTL from %d to %d", was.ttl, now.ttl)
	noteIf(was.flags != now.flags, "sets the flags to [%s]", strings.TrimSpace(now.flags))
	noteIf(was.options != now.options, "changes the number of EDNS options from %d to %d", was.options, now.options)
	noteIf(now.rotates && !was.rotates, "lets the addresses take turns")
}

// noteTerms charges the stage at work with what has limited reuse since the last call.
func (t *Trace) noteTerms(r *Reuse) {
	if t.retracing {
		return
	}
	first := func(slot *Rule, applies bool) {
		if applies && *slot == (Rule{}) {
			*slot = t.stage.rule
		}
	}
	first(&t.Personal, r.Personal(t.mark))
	first(&t.Conditional, len(r.terms.conditions) > t.mark.conditions)
	for _, o := range r.observers[t.observers:] {
		if _, counts := o.(Tally); !counts {
			first(&t.Witness, true)
			t.note("records the query")
		}
	}
	t.mark, t.observers = r.Mark(), len(r.observers)
}

// noteSite notes whether a server block takes the query.
func (t *Trace) noteSite(q *Query, site *Site, takes bool) {
	t.stage = tracedStage{rule: site.Rule, question: questionOf(q)}
	switch t.noteTerms(q.Reuse); {
	case site.Rule == Rule{}:
		t.note(fmt.Sprintf("no server block takes %s in class %s", q.Name, dns.Class(q.Class)))
		t.Cause = t.lastNote
	case site.Filter == nil:
		t.note("")
	case takes:
		t.note(fmt.Sprintf("takes the query, since it meets the view %s", site.View))
	default:
		t.note(fmt.Sprintf("is passed over, since the query does not meet the view %s", site.View))
	}
}
