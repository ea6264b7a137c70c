package corefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Pos is a line of a file. Line is zero where the whole file is meant.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is something wrong with a Corefile.
type Problem struct {
	Pos
	// Warning marks what parses and still hurts. Anything else keeps the Corefile from being served.
	Warning bool
	Cause   string
	// Fix is the way out, if one is known.
	Fix string
}

// Hint sets the way out.
func (p *Problem) Hint(format string, args ...any) *Problem {
	p.Fix = fmt.Sprintf(format, args...)
	return p
}

func (p *Problem) String() string {
	if p.Fix == "" {
		return fmt.Sprintf("%s: %s", p.Pos, p.Cause)
	}
	return fmt.Sprintf("%s: %s; %s", p.Pos, p.Cause, p.Fix)
}

// maxProblems keeps a file that is no Corefile at all from filling the screen.
const maxProblems = 200

// Report gathers problems, so that one pass shows them all.
type Report struct {
	problems []*Problem
	errors   int
}

// Errorf adds an error.
func (r *Report) Errorf(at Pos, format string, args ...any) *Problem {
	r.errors++
	return r.add(&Problem{Pos: at, Cause: fmt.Sprintf(format, args...)}, r.errors)
}

// Warnf adds a warning.
func (r *Report) Warnf(at Pos, format string, args ...any) *Problem {
	return r.add(&Problem{Pos: at, Warning: true, Cause: fmt.Sprintf(format, args...)}, len(r.problems))
}

// add leaves out repeats, which a snippet gives once for each block that imports it.
func (r *Report) add(p *Problem, soFar int) *Problem {
	if soFar < maxProblems && !slices.ContainsFunc(r.problems, func(old *Problem) bool { return old.Pos == p.Pos && old.Cause == p.Cause }) {
		r.problems = append(r.problems, p)
	}
	return p
}

// Failed reports whether there is any error.
func (r *Report) Failed() bool { return r.errors > 0 }

// Problems returns the problems by file and line.
func (r *Report) Problems() []*Problem {
	return slices.SortedStableFunc(slices.Values(r.problems), func(a, b *Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}

// Err returns the errors, one to a line, or nil.
func (r *Report) Err() error {
	var all []error
	for _, p := range r.Problems() {
		if !p.Warning {
			all = append(all, errors.New(p.String()))
		}
	}
	return errors.Join(all...)
}

// Nearest returns the choice that word is most likely a slip for, or "".
func Nearest(word string, choices []string) (nearest string) {
	if len(word) > 64 {
		return ""
	}
	word = strings.ToLower(word)
	best := min(1+len(word)/4, 3) + 1
	for _, choice := range choices {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(choice)); distance < best {
			nearest, best = choice, distance
		}
	}
	return nearest
}

// suggest hints at the nearest choice, or else at all of them.
func (p *Problem) suggest(word string, choices []string) {
	if nearest := Nearest(word, choices); nearest != "" {
		p.Hint("did you mean %q?", nearest)
	} else if len(choices) <= 24 {
		p.Hint("use one of: %s", strings.Join(choices, ", "))
	}
}

// Full reports whether further errors will be left out.
func (r *Report) Full() bool { return r.errors >= maxProblems }
