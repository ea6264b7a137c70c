package doctor

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/internal/words"
)

const (
	// maxLines keeps a fault of a thousand nodes on one screen. JSON has them all.
	maxLines = 6
	indent   = "           "
)

// Print writes the report for people.
func (r Report) Print(p terminal.Printer) {
	p.Line(terminal.Bold.Of("DNS of %s", r.Cluster), terminal.Plain.Of("%s", prefixed(": ", strings.Join(r.Servers, ", "))))
	p.Line()
	counts := map[Severity]int{}
	incomplete := 0
	for _, result := range r.Checks {
		head := func(style terminal.Style, word, text string) {
			p.Line(style.Of("%-*s", len(indent), word), terminal.Bold.Of("%s", result.Check), terminal.Plain.Of("%s", prefixed(": ", text)))
		}
		switch result.Status {
		case Passed:
			head(terminal.Green, "ok", result.Summary)
		case Skipped:
			head(terminal.Dim, "skipped", "")
		}
		for _, f := range result.Findings {
			counts[f.Severity]++
			head(map[Severity]terminal.Style{Error: terminal.Red, Warning: terminal.Yellow}[f.Severity], string(f.Severity), f.Problem)
			f.printDetails(p)
		}
		for _, gap := range result.Unchecked[:min(len(result.Unchecked), maxLines)] {
			head(terminal.Yellow, "unchecked", words.List(gap.Objects)+": "+gap.Reason)
		}
		if more := len(result.Unchecked) - maxLines; more > 0 {
			head(terminal.Yellow, "unchecked", fmt.Sprintf("and %d more", more))
		}
		incomplete += min(len(result.Unchecked), 1)
	}
	p.Line()
	verdict := "Nothing found."
	if r.Has(Failed) {
		verdict = fmt.Sprintf("Found %s and %s.", words.Count(counts[Error], "error"), words.Count(counts[Warning], "warning"))
	}
	if incomplete > 0 {
		verdict += fmt.Sprintf(" %s could not be made in full.", words.Count(incomplete, "check"))
	}
	p.Line(terminal.Bold.Of("%s", verdict))
}

func (f Finding) printDetails(p terminal.Printer) {
	for _, line := range f.Evidence[:min(len(f.Evidence), maxLines)] {
		p.Line(terminal.Dim.Of("%s| %s", indent, line))
	}
	if more := len(f.Evidence) - maxLines; more > 0 {
		p.Line(terminal.Dim.Of("%s| and %d more", indent, more))
	}
	p.Linef("%sfix: %s", indent, f.Fix.Advice)
	for _, command := range f.Fix.Commands {
		p.Line(terminal.Cyan.Of("%s  %s", indent, command))
	}
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

// object names an object in a report.
func object[Kind ~string](kind Kind, o metav1.Object) string {
	return string(kind) + " " + survey.Name(o)
}

func podObjects(pods []*survey.Pod) []string {
	return mapped(pods, func(p *survey.Pod) string { return object("Pod", p) })
}

func nodeObjects(names []string) []string {
	return mapped(names, func(name string) string { return "Node " + name })
}

func mapped[T any](items []T, name func(T) string) (names []string) {
	for _, item := range items {
		names = append(names, name(item))
	}
	return names
}
