// Package namepattern matches regular expressions against domain names in canonical form.
package namepattern

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// Regexp is a regular expression that turns most names away without being run.
type Regexp struct {
	compiled *regexp.Regexp
	literals []string
}

// New prepares a regular expression.
func New(compiled *regexp.Regexp) *Regexp {
	return &Regexp{compiled, appendLiterals(nil, treeOf(compiled))}
}

func treeOf(compiled *regexp.Regexp) *syntax.Regexp {
	tree, _ := syntax.Parse(compiled.String(), syntax.Perl) // It has been parsed before.
	return tree
}

// appendLiterals appends pieces of text that every match holds.
func appendLiterals(literals []string, tree *syntax.Regexp) []string {
	switch {
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase != 0:
		return append(literals, strings.ToLower(string(tree.Rune)))
	case tree.Op == syntax.OpLiteral:
		return append(literals, string(tree.Rune))
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture, tree.Op == syntax.OpPlus, tree.Op == syntax.OpRepeat && tree.Min > 0:
		for _, part := range tree.Sub {
			literals = appendLiterals(literals, part)
		}
	}
	return literals
}

// String returns the expression as it was written.
func (r *Regexp) String() string { return r.compiled.String() }

// Literals returns pieces of text that every matching name holds. There may be none.
func (r *Regexp) Literals() []string { return r.literals }

// GroupNames has an entry for the whole match and for each group, which is empty unless that has a name.
func (r *Regexp) GroupNames() []string { return r.compiled.SubexpNames() }

// Match reports whether the expression is found in a name.
func (r *Regexp) Match(name string) bool { return r.plausible(name) && r.compiled.MatchString(name) }

// Groups returns the whole match and its groups, or nil.
func (r *Regexp) Groups(name string) []string {
	if !r.plausible(name) {
		return nil
	}
	return r.compiled.FindStringSubmatch(name)
}

func (r *Regexp) plausible(name string) bool {
	for _, literal := range r.literals {
		if !strings.Contains(name, literal) {
			return false
		}
	}
	return true
}
