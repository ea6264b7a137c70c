package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// nameRule asks for another name.
type nameRule struct {
	question *substitution
	// auto maps names anywhere in the answer back.
	auto bool
	// owners and values are the "answer name" and "answer value" options.
	owners, values []*substitution
}

func readNameRule(line *corefile.Args, from *matcher) *nameRule {
	r := &nameRule{question: readNewName(line, from)}
	if line.More() && !strings.EqualFold(line.Peek(), "answer") {
		line.Errorf("unexpected %q after the new name", line.Peek()).Hint(`only "answer" may follow; start each rule with "rewrite"`)
	}
	for line.More() && !line.Failed() {
		line.Accept("answer")
		r.readAnswerOption(line)
	}
	if r.auto && len(r.owners) > 0 {
		line.Errorf(`"answer auto" and "answer name" cannot be combined`).Hint("keep one of them")
	}
	r.auto = r.auto || from.kind == exact
	return r
}

func (r *nameRule) readAnswerOption(line *corefile.Args) {
	read := func() *substitution {
		return readNewName(line, regexMatcher(line.Regexp("the regular expression for the answer")))
	}
	switch option := line.OneOf(`the word after "answer"`, "auto", "name", "value"); {
	case option == "auto":
		r.auto = true
	case option == "value":
		r.values = append(r.values, read())
	case !line.Accept("auto"):
		r.owners = append(r.owners, read())
	case !strings.EqualFold(line.Peek(), "answer"):
		// Before another option, CoreDNS lets "answer name auto" pass. It asks for what every rule does here.
		line.Errorf(`"answer name" needs a regular expression and a name`).Hint(`or write "answer auto"`)
	}
}

func readNewName(line *corefile.Args, from *matcher) *substitution {
	return newSubstitution(line, from, dnsname.Canonical(line.Word("the new name")))
}

func (r *nameRule) apply(q *pipeline.Query) (bool, amendment, error) {
	replaced, matched := r.question.replace(q.Name)
	if !matched {
		return false, nil, nil
	}
	name, err := checkName(replaced)
	if err != nil {
		return true, nil, err
	}
	done := &renaming{r, q.Name, name}
	q.Name = name
	return true, done, nil
}

// checkName returns the outcome of a substitution in canonical form.
func checkName(replaced string) (string, error) {
	names, err := dnsname.ParseZone(dns.Fqdn(replaced))
	if err != nil {
		return "", fmt.Errorf("invalid name after rewrite: %s", replaced)
	}
	return names[0], nil
}

// renaming is what a nameRule did to one query.
type renaming struct {
	rule          *nameRule
	before, after string
}

func (r *renaming) amend(_ *pipeline.Query, a *pipeline.Answer) { editRecords(a, r.edit) }

func (r *renaming) edit(rr dns.RR, inAnswer bool) {
	if header := rr.Header(); inAnswer && strings.EqualFold(header.Name, r.after) {
		header.Name = r.before // Whatever the options say: resolvers discard records for a name that they did not ask.
	} else {
		r.mapBack(&header.Name, r.rule.owners)
	}
	if value := nameIn(rr); value != nil {
		r.mapBack(value, r.rule.values)
	}
}

func (r *renaming) mapBack(name *string, options []*substitution) {
	for _, option := range slices.Backward(options) {
		if replaced, matched := option.replace(strings.ToLower(*name)); matched {
			*name = replaced
		}
	}
	if !r.rule.auto {
		return
	}
	lower, question := strings.ToLower(*name), r.rule.question
	if question.kind == suffix {
		if front, found := strings.CutSuffix(lower, question.to); found {
			*name = front + question.text
		}
	} else if front, found := strings.CutSuffix(lower, r.after); found && (front == "" || strings.HasSuffix(front, ".")) {
		*name = front + r.before
	}
}

// nameIn returns the name that a record points to, or nil.
func nameIn(rr dns.RR) *string {
	switch rr := rr.(type) {
	case *dns.CNAME:
		return &rr.Target
	case *dns.DNAME:
		return &rr.Target
	case *dns.MX:
		return &rr.Mx
	case *dns.NAPTR:
		return &rr.Replacement
	case *dns.NS:
		return &rr.Ns
	case *dns.PTR:
		return &rr.Ptr
	case *dns.SOA:
		return &rr.Ns
	case *dns.SRV:
		return &rr.Target
	}
	return nil
}
