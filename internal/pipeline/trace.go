package pipeline

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
)

// ErrNotAsked is why a traced query fails where it would have gone to an upstream, and may not.
var ErrNotAsked = errors.New("no upstream was asked")

// The bounds on a Trace. Only a fan of aliases comes near them.
const (
	maxSteps = 400
	maxNotes = 24
	maxText  = 400
)

// Rule is a line of the Corefile.
type Rule struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	Text string `json:"text,omitempty"`
}

// RuleOf returns a directive's own line.
func RuleOf(d corefile.Directive) Rule {
	return Rule{d.File, d.Line, corefile.Clip(d.String(), maxText)}
}

// Directive is the line's first word.
func (r Rule) Directive() string {
	name, _, _ := strings.Cut(r.Text, " ")
	return name
}

// Step is what one Rule did to a query. Without a Rule it is what the server did.
type Step struct {
	Rule
	// Depth counts the look-ups that the Step lies within.
	Depth int      `json:"depth,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// Onward is a question for upstreams.
type Onward struct {
	Name      string           `json:"name"`
	Type      uint16           `json:"type"`
	Upstreams []netip.AddrPort `json:"upstreams"`
	// Hosts are the upstreams that the Corefile gives by name.
	Hosts []string `json:"hosts,omitempty"`
}

// Trace is the record of one query's way. A traced query changes nothing that other queries could notice: its
// observers are never told, and a stage that keeps or counts in any other way must ask Query.Traced first.
type Trace struct {
	// NoUpstream ends the query with ErrNotAsked where it would leave the server.
	NoUpstream bool

	Steps []Step
	// Hints say what may have been meant in the place of a missing name.
	Hints []string
	// Cause is the note that comes closest to why the answer is what it is, with its directive's name.
	Cause string
	// Onward is what the last forward line on the way passes on, if there is one.
	Onward Onward
	// Unasked says that NoUpstream has kept something out of the answer.
	Unasked bool
	// Kept is how long a cache would have stored the answer, so that the next ones could be replayed.
	Kept time.Duration
	// Personal, Conditional and Witness are the first rules that made the answer one query's own, that limited it to
	// some clients, and that must see each reply.
	Personal, Conditional, Witness Rule

	stage     tracedStage
	lastNote  string // With its directive's name.
	depth     int
	retracing bool
	answers   map[*Answer]outline
	mark      Mark
	observers int
}

// Traced reports whether the query is being explained. Ask it before making a note, whose arguments cost allocations.
func (q *Query) Traced() bool { return q.trace != nil }

// Trace is nil unless the query is Traced.
func (q *Query) Trace() *Trace { return q.trace }

// Notef tells what the stage at work finds or does, as the rest of a sentence about its Rule.
func (t *Trace) Notef(format string, args ...any) {
	t.stage.explained = true
	t.note(fmt.Sprintf(format, args...))
}

// Explained reports whether the stage at work has made a note.
func (t *Trace) Explained() bool { return t.stage.explained }

// Use makes one of a directive's several lines the Rule of the notes that follow.
func (t *Trace) Use(rule Rule) { t.stage.rule = rule }

// Hintf adds to the Hints.
func (t *Trace) Hintf(format string, args ...any) {
	if hint := fmt.Sprintf(format, args...); len(t.Hints) < maxNotes && !slices.Contains(t.Hints, hint) {
		t.Hints = append(t.Hints, hint)
	}
}

// Retrace shows where a stored answer came from, by sending a copy of q to h. No upstream is asked.
func (t *Trace) Retrace(q *Query, h Handler) {
	noUpstream, retracing, kept, unasked := t.NoUpstream, t.retracing, t.Kept, t.Unasked
	t.NoUpstream, t.retracing = true, true
	copied := *q
	copied.Reuse = new(Reuse)
	t.lookUp(&copied, h)
	t.NoUpstream, t.retracing, t.Kept, t.Unasked = noUpstream, retracing, kept, unasked
}

// Retracing reports whether the query is Retrace's.
func (t *Trace) Retracing() bool { return t.retracing }

func (t *Trace) note(text string) {
	last := len(t.Steps) - 1
	if last < 0 || t.Steps[last].Rule != t.stage.rule || t.Steps[last].Depth != t.depth {
		if last++; last == maxSteps {
			return
		}
		t.Steps = append(t.Steps, Step{Rule: t.stage.rule, Depth: t.depth})
	}
	if step := &t.Steps[last]; text != "" && len(step.Notes) < maxNotes {
		text = corefile.Clip(text, maxText)
		step.Notes, t.lastNote = append(step.Notes, text), strings.TrimSpace(t.stage.directive+" "+text)
	}
}
