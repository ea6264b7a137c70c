package check

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
)

// Severity says whether a Problem keeps the server from starting.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is something wrong at a line of the user's own file.
type Problem struct {
	File string `json:"file"`
	// Line is zero where the whole file is meant.
	Line     int      `json:"line"`
	Severity Severity `json:"severity"`
	// Text is the line as the server would read it.
	Text  string `json:"text,omitempty"`
	Cause string `json:"cause"`
	Fix   string `json:"fix,omitempty"`
}

// Result is the verdict on one input.
type Result struct {
	File     string    `json:"file"`
	OK       bool      `json:"ok"`
	Problems []Problem `json:"problems"`
	// Truncated says that the check stopped at the limit on errors.
	Truncated bool `json:"truncated,omitempty"`
	// Unchecked lists the files that were taken on trust, and the import patterns that matched nothing.
	Unchecked []string `json:"unchecked,omitempty"`
}

func (r Result) count(severity Severity) (n int) {
	for _, p := range r.Problems {
		if p.Severity == severity {
			n++
		}
	}
	return n
}

// String is the result for people. Nothing in it can steer a terminal.
func (r Result) String() string {
	var out strings.Builder
	line := func(format string, args ...any) {
		out.Write(logging.Printable(fmt.Appendf(nil, format, args...)))
		out.WriteByte('\n')
	}
	for _, p := range r.Problems {
		line("%s: %s: %s", corefile.Pos{File: p.File, Line: p.Line}, p.Severity, p.Cause)
		if p.Text != "" {
			line("    | %s", p.Text)
		}
		if p.Fix != "" {
			line("    fix: %s", p.Fix)
		}
	}
	if len(r.Unchecked) > 0 {
		line("%s: not checked, since not given: %s", r.File, corefile.Clip(strings.Join(r.Unchecked, ", "), 1000))
	}
	line("%s: %s", r.File, r.summary())
	return out.String()
}

func (r Result) summary() string {
	parts := []string{"failed"}
	if r.OK {
		parts[0] = "ok"
	}
	for _, severity := range []Severity{Error, Warning} {
		if n := r.count(severity); n == 1 {
			parts = append(parts, "1 "+string(severity))
		} else if n > 1 {
			parts = append(parts, strconv.Itoa(n)+" "+string(severity)+"s")
		}
	}
	if r.Truncated {
		parts = append(parts, "and there may be more")
	}
	return strings.Join(parts, ", ")
}
