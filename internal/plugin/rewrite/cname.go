package rewrite

import (
	"regexp"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/zone/alias"
)

// cnameRule points an alias somewhere else. It counts as matching every query, since it goes by the answer.
type cnameRule struct{ target *substitution }

// readCNAMERule adds final dots only for an exact match, as CoreDNS does.
func readCNAMERule(line *corefile.Args) *cnameRule {
	from, tidy := &matcher{kind: readKind(line, 1)}, strings.ToLower
	if from.kind == exact {
		tidy = dnsname.Canonical
	}
	if from.kind != regex {
		from.text = tidy(line.Word("the target to match"))
	} else if folded, err := regexp.Compile("(?i)" + line.Regexp("the regular expression").String()); err == nil {
		from = regexMatcher(folded)
	} else {
		line.Errorf("%v", err)
		return nil
	}
	return &cnameRule{newSubstitution(line, from, tidy(line.Word("the new target")))}
}

func (r *cnameRule) apply(*pipeline.Query) (bool, amendment, error) { return true, r, nil }

func (r *cnameRule) amend(q *pipeline.Query, a *pipeline.Answer) {
	for i, rr := range a.Answer {
		cname, ok := rr.(*dns.CNAME)
		if !ok {
			continue
		}
		replaced, matched := r.target.replace(strings.ToLower(cname.Target))
		if !matched {
			continue
		}
		target, err := checkName(replaced)
		if err != nil {
			*a = *q.Fail(dns.RcodeServerFailure, err)
			return
		}
		q.HoldTTLs(a)
		found := q.Lookup(target, q.Type)
		if err := alias.Failure(found); err != nil {
			*a = *q.Fail(dns.RcodeServerFailure, err)
			return
		}
		cname.Target, a.Answer = target, append(a.Answer[:i+1], found.Answer...)
		a.Truncated, a.AuthenticatedData = found.Truncated, false
		if a.Rcode == dns.RcodeNameError && found.Rcode == dns.RcodeSuccess {
			a.Rcode, a.Ns = found.Rcode, found.Ns // The denial was about the old target.
		}
		return
	}
}
