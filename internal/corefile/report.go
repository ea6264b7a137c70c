package corefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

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
	// Variable names the environment variable, if the problem is that one is not set.
	Variable string
}

// Hint sets the way out.
func (p *Problem) Hint(format string, args ...any) *Problem {
	p.Fix = Clip(fmt.Sprintf(format, args...), maxMessage)
	return p
}

// unfold hints at how to write a block that stands on one line.
func (p *Problem) unfold(line, option string) {
	p.Hint("write %q, %q and %q on three lines", line+" {", option, "}")
}

// Clip leaves out the middle of a text that is longer than so many bytes.
func Clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most/2], "") + "..." + strings.ToValidUTF8(text[len(text)-most/2:], "")
}

func (p *Problem) String() string {
	if p.Fix == "" {
		return fmt.Sprintf("%s: %s", p.Pos, p.Cause)
	}
	return fmt.Sprintf("%s: %s; %s", p.Pos, p.Cause, p.Fix)
}

// These keep a file that is no Corefile at all from filling the screen.
const (
	// MaxProblems bounds the errors that a Report keeps, and also the warnings.
	MaxProblems = 200
	maxMessage  = 800
)

// Report gathers problems, so that one pass shows them all.
type Report struct {
	problems         []*Problem
	seen             map[Problem]bool
	errors, warnings int
}

// Errorf adds an error.
func (r *Report) Errorf(at Pos, format string, args ...any) *Problem {
	return r.add(&Problem{Pos: at}, &r.errors, format, args...)
}

// Warnf adds a warning.
func (r *Report) Warnf(at Pos, format string, args ...any) *Problem {
	return r.add(&Problem{Pos: at, Warning: true}, &r.warnings, format, args...)
}

// add leaves out repeats, which a snippet gives once for each block that imports it.
func (r *Report) add(p *Problem, kept *int, format string, args ...any) *Problem {
	if *kept == MaxProblems {
		return p
	}
	if p.Cause = Clip(fmt.Sprintf(format, args...), maxMessage); r.seen[*p] {
		return p
	}
	if r.seen == nil {
		r.seen = map[Problem]bool{}
	}
	r.seen[*p], r.problems = true, append(r.problems, p)
	*kept++
	return p
}

// Full reports whether further errors will be left out.
func (r *Report) Full() bool { return r.errors == MaxProblems }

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
	best := min(1+utf8.RuneCountInString(word)/4, 3) + 1
	for _, choice := range choices {
		if distance := slips(word, strings.ToLower(choice)); distance < best {
			nearest, best = choice, distance
		}
	}
	return nearest
}

// slips is the edit distance, with two neighbours that changed places counting as one.
func slips(a, b string) int {
	for i := 1; i < len(a) && len(a) == len(b); i++ {
		if a[i-1] != b[i-1] {
			if a[i-1] == b[i] && a[i] == b[i-1] && a[i+1:] == b[i+1:] {
				return 1
			}
			break
		}
	}
	return levenshtein.ComputeDistance(a, b)
}

// Suggest hints at the nearest choice, or else at all of them.
func (p *Problem) Suggest(word string, choices []string) {
	if p.Cause == "" { // No Report has kept it.
		return
	}
	if nearest := Nearest(word, choices); nearest != "" {
		p.Hint("did you mean %q?", nearest)
	} else if len(choices) <= 24 {
		p.Hint("use one of: %s", strings.Join(choices, ", "))
	}
}
