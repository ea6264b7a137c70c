package explain

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/internal/traffic"
)

const (
	plain, bold, dim = terminal.Plain, terminal.Bold, terminal.Dim
	// maxRecords bounds the records that are shown to people.
	maxRecords = 12
)

// Print tells the story. Unless all is set, it follows only the query that decided, and one that was probably meant to.
func (r *Result) Print(p terminal.Printer, all bool) {
	who := "a pod in " + r.Client.Namespace
	if r.Client.Pod != "" {
		who = "pod " + r.Client.Namespace + "/" + r.Client.Pod
	}
	p.Line(bold.Of("%s %s", r.Name, r.Type), plain.Of(", as %s asks it", who), dim.Of(" (from %s, ndots:%d)", r.Client.Address, r.Client.Ndots))
	if len(r.Tries) > 1 {
		r.printSearch(p)
	}
	decisive, meant := r.decisive(), r.meant()
	for i := range r.Tries {
		if try := &r.Tries[i]; all || try == decisive || i == meant && r.Outcome != Found {
			try.print(p)
		}
	}
	r.printAnswer(p, decisive)
	if hints := r.allHints(); len(hints) > 0 {
		heading(p, "Hints")
		for _, hint := range hints {
			p.Line(terminal.Yellow.Of("  %s", hint))
		}
	}
}

// meant finds the Try that was probably meant to give the answer, or gives -1.
func (r *Result) meant() int {
	return slices.IndexFunc(r.Tries, func(t Try) bool { return t.Outcome == NoData || t.hinted() })
}

func heading(p terminal.Printer, title string, rest ...terminal.Span) {
	p.Line()
	p.Line(append([]terminal.Span{bold.Of("%s", title)}, rest...)...)
}

func (o Outcome) style() terminal.Style {
	switch o {
	case Found:
		return terminal.Green
	case Forwarded:
		return terminal.Cyan
	case NoName, NoData:
		return terminal.Yellow
	}
	return terminal.Red
}

func (r *Result) printSearch(p terminal.Printer) {
	heading(p, "Search path")
	names, outcomes := 0, 0
	for _, try := range r.Tries {
		names, outcomes = max(names, len(try.Name)), max(outcomes, len(try.Outcome))
	}
	for i, try := range r.Tries {
		line := []terminal.Span{dim.Of("%3d  ", i+1), plain.Of("%-*s  ", names, try.Name)}
		if try.Outcome == Found {
			p.Line(append(line, Found.style().Of("%s", Found))...)
		} else {
			p.Line(append(line, try.Outcome.style().Of("%-*s", outcomes, try.Outcome), dim.Of("  %s", try.Cause))...)
		}
	}
}

func (t *Try) print(p terminal.Printer) {
	for i, hop := range t.Hops {
		through := plain.Of("")
		if hop.Server != "" {
			through = dim.Of(" through %s", hop.Server)
		}
		if i == 0 {
			heading(p, "The way of "+t.Name, through)
		} else {
			heading(p, "And on", through)
		}
		printSteps(p, hop.Steps)
	}
}

func placeOf(rule pipeline.Rule) string {
	if rule.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", path.Base(rule.File), rule.Line)
}

func printSteps(p terminal.Printer, steps []pipeline.Step) {
	const maxIndent = 16
	places := 0
	for _, step := range steps {
		places = max(places, len(placeOf(step.Rule)))
	}
	for _, step := range steps {
		indent := strings.Repeat("│ ", min(max(step.Depth, 0), maxIndent))
		margin := func(place string) terminal.Span { return dim.Of("  %-*s  %s", places, place, indent) }
		within := ""
		if step.Text != "" {
			p.Line(margin(placeOf(step.Rule)), terminal.Cyan.Of("%s", step.Text))
			within = "  "
		}
		for _, note := range step.Notes {
			p.Line(margin(""), plain.Of("%s%s", within, note))
		}
	}
}

func (r *Result) printAnswer(p terminal.Printer, decisive *Try) {
	heading(p, "Answer", r.Outcome.style().Of("  %s", r.Outcome))
	switch r.Outcome {
	case Forwarded:
		p.Linef("  The answer is an upstream's, and none was asked.")
	case NoName:
		p.Linef("  There is no such name.")
	case NoData:
		p.Linef("  %s exists, but has no %s record.", decisive.Name, r.Type)
	case Dropped:
		p.Linef("  There is no reply, so the pod waits until it gives up.")
	}
	shown, names, types := r.Records[:min(len(r.Records), maxRecords)], 0, 0
	for _, record := range shown {
		names, types = max(names, len(record.Name)), max(types, len(record.Type))
	}
	for _, record := range shown {
		p.Line(plain.Of("  %-*s", names, record.Name), dim.Of("  %3d  %-*s  ", record.TTL, types, record.Type), bold.Of("%s", record.Data))
	}
	if rest := len(r.Records) - len(shown); rest > 0 {
		p.Line(dim.Of("  and %d more", rest))
	}
	if hop := decisive.Hops[0]; hop.Served != nil {
		p.Line(dim.Of("  %s", served(hop.Served)))
	}
}

// served says which tier gives the reply when the query is repeated.
func served(f *replies.Forecast) string {
	obstacle := f.Obstacle
	if directive := f.Rule.Directive(); directive != "" {
		obstacle = fmt.Sprintf("%s at %s %s", directive, placeOf(f.Rule), obstacle)
	}
	if f.Tier == traffic.Pipeline {
		return fmt.Sprintf("Each such query takes the pipeline, since %s.", obstacle)
	}
	tier, until := "the reply table", "until its data changes"
	if f.Tier == traffic.Kernel {
		tier = "the kernel"
	}
	if f.Seconds > 0 {
		until = fmt.Sprintf("for %d s", f.Seconds)
	}
	if obstacle != "" {
		return fmt.Sprintf("Repeats come from %s %s, and not from the kernel, since %s.", tier, until, obstacle)
	}
	return fmt.Sprintf("Repeats come from %s %s.", tier, until)
}

// allHints adds what the search itself shows to what the servers have said.
func (r *Result) allHints() []string {
	hints, decisive := r.Hints, r.decisive()
	if decisive.Truncated {
		hints = append(hints, "The reply does not fit 512 bytes, so a resolver without EDNS asks again over TCP.")
	}
	asWritten := r.asWritten(*decisive) && strings.Contains(r.Name, ".")
	if wasted := len(r.Tries) - 1; wasted > 1 && asWritten && (r.Outcome == Found || r.Outcome == Forwarded && r.meant() < 0) {
		hints = append(hints, fmt.Sprintf("%d of the %d queries are wasted. %q, with the final dot, takes one.", wasted, wasted+1, decisive.Name))
	}
	return hints
}
