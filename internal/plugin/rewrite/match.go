package rewrite

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/expression/namepattern"
)

// matchKind is how a rule's text is looked for in a name.
type matchKind string

const (
	exact     matchKind = "exact"
	prefix    matchKind = "prefix"
	suffix    matchKind = "suffix"
	substring matchKind = "substring"
	regex     matchKind = "regex"
)

// matcher picks names.
type matcher struct {
	kind   matchKind
	text   string
	regexp *namepattern.Regexp // Only for regex.
}

// readKind reads the kind of match, which may be left out if the pattern and so many more words are all that follow.
func readKind(line *corefile.Args, more int) matchKind {
	if line.Left() <= 1+more {
		return exact
	}
	return matchKind(line.OneOf("the kind of match", string(exact), string(prefix), string(suffix), string(substring), string(regex)))
}

func readMatcher(line *corefile.Args, more int) *matcher {
	kind := readKind(line, more)
	if kind == regex {
		return regexMatcher(line.Regexp("the regular expression"))
	}
	return &matcher{kind: kind, text: dnsname.Canonical(line.Word("the name to match"))}
}

func regexMatcher(compiled *regexp.Regexp) *matcher {
	return &matcher{regex, compiled.String(), namepattern.New(compiled)}
}

func (m *matcher) matches(name string) bool {
	switch m.kind {
	case exact:
		return name == m.text
	case prefix:
		return strings.HasPrefix(name, m.text)
	case suffix:
		return strings.HasSuffix(name, m.text)
	case substring:
		return strings.Contains(name, m.text)
	}
	return m.regexp.Match(name)
}

// literals returns pieces of text that every matching name holds.
func (m *matcher) literals() []string {
	if m.kind == regex {
		return m.regexp.Literals()
	}
	return []string{m.text}
}

// substitution makes new names from those that match.
type substitution struct {
	*matcher
	to string
	// pieces is to, cut at its references to the groups of a regex.
	pieces []piece
}

// piece is some text and then a group, if that is not negative.
type piece struct {
	text  string
	group int
}

var groupReference = regexp.MustCompile(`\{(0|[1-9][0-9]{0,3})\}`)

func newSubstitution(line *corefile.Args, from *matcher, to string) *substitution {
	s := &substitution{matcher: from, to: to}
	if from.kind != regex {
		return s
	}
	var used []int
	groups, done := len(from.regexp.GroupNames())-1, 0
	for _, at := range groupReference.FindAllStringIndex(to, -1) {
		group, _ := strconv.Atoi(to[at[0]+1 : at[1]-1])
		if used = append(used, group); group <= groups {
			s.pieces, done = append(s.pieces, piece{to[done:at[0]], group}), at[1]
		}
	}
	s.pieces = append(s.pieces, piece{to[done:], -1})
	slices.Sort(used)
	if used = slices.Compact(used); len(used) > 0 && slices.Max(used) > groups {
		// CoreDNS only compares the counts, so it starts with some of these rules.
		report := line.Warnf
		if len(used) > groups {
			report = line.Errorf
		}
		report("%s uses {%d}, but %s has no such group", to, slices.Max(used), from.text).Hint("groups are in parentheses, and count from 1")
	}
	return s
}

// replace returns the new name, which need not be a valid one.
func (s *substitution) replace(name string) (replaced string, matched bool) {
	if s.kind == regex {
		return s.expand(s.regexp.Groups(name))
	}
	if !s.matches(name) {
		return "", false
	}
	switch s.kind {
	case prefix:
		return s.to + name[len(s.text):], true
	case suffix:
		return name[:len(name)-len(s.text)] + s.to, true
	case substring:
		return strings.ReplaceAll(name, s.text, s.to), true
	}
	return s.to, true
}

func (s *substitution) expand(groups []string) (name string, matched bool) {
	if groups == nil {
		return "", false
	}
	text := make([]byte, 0, 128)
	for _, p := range s.pieces {
		if text = append(text, p.text...); p.group >= 0 {
			text = append(text, groups[p.group]...)
		}
	}
	return string(text), true
}
