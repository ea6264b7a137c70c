package namepattern

import (
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// Futile says why the expression matches no name in the zones, and what to do about it. Both are empty if it may.
func (r *Regexp) Futile(zones dnsname.Zones) (cause, fix string) {
	if r.matchesExample(zones) {
		return "", ""
	}
	program, err := syntax.Compile(treeOf(r.compiled).Simplify())
	switch {
	case err != nil || slices.ContainsFunc(zones, func(zone string) bool { return reaches(program, zone) }):
		return "", ""
	case reaches(program, "."):
		return Outside(zones)
	case reaches(program, ""):
		return "names are matched with their final dot", `end the expression with \.$`
	}
	return "names are matched in lower-case ASCII", "write the expression that way"
}

// matchesExample tries names made of the expression's own text. One matches most expressions, and spares the search.
func (r *Regexp) matchesExample(zones dnsname.Zones) bool {
	text := dnsname.Canonical(strings.Join(r.literals, "a"))
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) {
		return false
	}
	return slices.ContainsFunc([]string{"a" + text, text}, func(name string) bool { return zones.Contain(name) && r.Match(name) })
}

// Outside is the cause and the fix for a pattern that matches names, but none in the zones.
func Outside(zones dnsname.Zones) (cause, fix string) {
	listed := strings.Join(zones[:min(len(zones), 3)], " ")
	if len(zones) > 3 {
		listed += " ..."
	}
	return "only names in " + listed + " get here", "change the name or the zones"
}

// reaches reports whether the program may match some name in a zone, or any text at all if the zone is "". It runs
// the program on all such names at once: free text, then a dot and the zone. It takes word boundaries for granted.
func reaches(program *syntax.Prog, zone string) bool {
	type state struct {
		instruction uint32
		tailRead    int
		begun       bool
		ended       bool
	}
	tail, first := zone, uint32(program.Start)
	pending := []state{{instruction: first}}
	if len(zone) > 1 {
		tail = "." + zone
		pending = append(pending, state{instruction: first, tailRead: 1}) // The zone's own name.
	}
	for read := len(tail); read >= 0; read-- {
		pending = append(pending, state{instruction: first, tailRead: read, begun: true})
	}
	seen := map[state]bool{}
	for len(pending) > 0 {
		s := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[s] {
			continue
		}
		seen[s] = true
		instruction, next := &program.Inst[s.instruction], s
		next.instruction = instruction.Out
		switch instruction.Op {
		case syntax.InstMatch:
			return true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			s.instruction = instruction.Arg
			pending = append(pending, s, next)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, next)
		case syntax.InstEmptyWidth:
			wants := syntax.EmptyOp(instruction.Arg)
			next.ended = s.ended || wants&(syntax.EmptyEndText|syntax.EmptyEndLine) != 0
			atStart := wants&(syntax.EmptyBeginText|syntax.EmptyBeginLine) != 0
			if (!atStart || !s.begun) && (!next.ended || s.tailRead == len(tail)) {
				pending = append(pending, next)
			}
		default:
			if next.begun = true; s.tailRead == 0 && !s.ended && takesNameByte(instruction) {
				pending = append(pending, next)
			}
			if next.tailRead++; s.tailRead < len(tail) && instruction.MatchRune(rune(tail[s.tailRead])) {
				pending = append(pending, next)
			}
		}
	}
	return false
}

func takesNameByte(instruction *syntax.Inst) bool {
	for c := '~'; c >= ' '; c-- {
		if (c < 'A' || c > 'Z') && instruction.MatchRune(c) {
			return true
		}
	}
	return false
}
