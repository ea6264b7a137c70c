package rewrite

import (
	"slices"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/expression/namepattern"
)

// maxWarnings also bounds the time spent on a long run of rules that all shadow each other.
const maxWarnings = 100

// warnOfDeadRules reports the rules that cannot match, and none that can.
func warnOfDeadRules(rules []rule, lines []*corefile.Args, index *index, zones dnsname.Zones) {
	var (
		warnings int
		settled  int // From this rule on, all have seen the same question.
		catchAll = -1
	)
	for at, r := range rules {
		shadow := catchAll
		if shadow < 0 {
			shadow = findShadow(rules[:at], r, index, settled)
		}
		cause, fix := r.futile(zones)
		if shadow >= 0 {
			cause = "the rule at " + lines[shadow].Pos.String() + " takes its queries and stops"
			fix = `put this rule first, or start that one with "rewrite continue"`
		}
		if cause != "" {
			lines[at].Warnf("this rule can never match: %s", cause).Hint("%s", fix)
			if warnings++; warnings == maxWarnings {
				return
			}
			continue
		}
		if r.names != nil && r.names.kind != regex && strings.HasPrefix(r.names.text, "*.") {
			lines[at].Warnf(`the "*" in %s is no wildcard here`, r.names.text).Hint(`match with "suffix %s" or a regex`, r.names.text[1:])
		}
		switch action := r.action.(type) {
		case *nameRule:
			if !r.stop {
				settled, zones = at+1, dnsname.Zones{"."}
			}
		case typeRule, classRule:
			if !r.stop {
				settled = at + 1
			}
		case *cnameRule:
			if r.stop {
				catchAll = at
			}
		case *optionRule:
			if r.stop && action.matchesAlways() {
				catchAll = at
			}
		}
	}
}

// findShadow returns the position of an earlier rule, from first on, that stops all that r would match, or -1.
func findShadow(earlier []rule, r rule, index *index, first int) int {
	var text string
	if r.names != nil {
		text = strings.Join(r.names.literals(), " ")
	}
	for _, at := range index.candidates(nil, text, first) {
		if at < len(earlier) && earlier[at].stop && earlier[at].covers(r) {
			return at
		}
	}
	return -1
}

func (r rule) covers(later rule) bool {
	switch action := r.action.(type) {
	case typeRule:
		other, ok := later.action.(typeRule)
		return ok && other.from == action.from
	case classRule:
		other, ok := later.action.(classRule)
		return ok && other.from == action.from
	}
	return r.names != nil && later.names != nil && r.names.covers(later.names)
}

// covers reports whether m is known to match all that other does.
func (m *matcher) covers(other *matcher) bool {
	switch {
	case m.kind == substring:
		return slices.ContainsFunc(other.literals(), m.matches)
	case other.kind == regex:
		return m.kind == regex && m.text == other.text
	}
	return (other.kind == exact || other.kind == m.kind) && m.matches(other.text)
}

// futile says why the rule can match nothing in the zones, if that is so.
func (r rule) futile(zones dnsname.Zones) (cause, fix string) {
	if cname, ok := r.action.(*cnameRule); ok {
		return cname.target.futile(dnsname.Zones{"."})
	}
	if r.names == nil {
		return "", ""
	}
	return r.names.futile(zones)
}

func (m *matcher) futile(zones dnsname.Zones) (cause, fix string) {
	endsZone := func(zone string) bool { return strings.HasSuffix(zone, m.text) }
	switch {
	case m.kind == regex:
		return m.regexp.Futile(zones)
	case m.kind == suffix && !strings.HasSuffix(m.text, "."):
		return "names are matched with their final dot", "end both suffixes with a dot"
	case m.kind == exact && !zones.Contain(m.text),
		m.kind == suffix && !zones.Contain("x"+m.text) && !slices.ContainsFunc(zones, endsZone):
		return namepattern.Outside(zones)
	}
	return "", ""
}
