package rewrite

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// typeRule asks for another type.
type typeRule struct{ from, to uint16 }

func (r typeRule) apply(q *pipeline.Query) (bool, amendment, error) {
	return swap(&q.Type, r.from, r.to), nil, nil
}

// classRule asks in another class.
type classRule struct{ from, to uint16 }

func (r classRule) apply(q *pipeline.Query) (bool, amendment, error) {
	return swap(&q.Class, r.from, r.to), nil, nil
}

func swap[T comparable](field *T, from, to T) (swapped bool) {
	if swapped = *field == from; swapped {
		*field = to
	}
	return swapped
}

// ttlRule bounds the TTLs of an answer.
type ttlRule struct {
	names       *matcher
	least, most uint32
}

func readTTLRule(line *corefile.Args, names *matcher) *ttlRule {
	word := line.Word("the TTL")
	low, high, isRange := strings.Cut(word, "-")
	if !isRange {
		high = low
	}
	least, lowErr := strconv.ParseUint(cmp.Or(low, "0"), 10, 32)
	most, highErr := strconv.ParseUint(cmp.Or(high, strconv.Itoa(math.MaxInt32)), 10, 32)
	if lowErr != nil || highErr != nil || low+high == "" || least > most {
		line.Errorf("%q is not a TTL or a range of them", word).Hint("write seconds, as in 30, 30-300, 30- or -300")
	}
	return &ttlRule{names, uint32(least), uint32(most)}
}

func (r *ttlRule) apply(q *pipeline.Query) (bool, amendment, error) { return amendIf(r.names, q, r) }

func (r *ttlRule) amend(q *pipeline.Query, a *pipeline.Answer) {
	if r.least == r.most {
		a.AgesFrom = 0 // The outcome is the same however far they have counted down.
	}
	q.HoldTTLs(a)
	editRecords(a, func(rr dns.RR, _ bool) { rr.Header().Ttl = min(max(rr.Header().Ttl, r.least), r.most) })
}

// rcodeRule changes the response code of an answer.
type rcodeRule struct {
	names    *matcher
	from, to int
}

func readRcode(line *corefile.Args, what string) int {
	if _, err := strconv.Atoi(line.Peek()); err == nil {
		return line.Int(what, 0, dns.RcodeBadCookie)
	}
	return line.Rcode(what)
}

func (r *rcodeRule) apply(q *pipeline.Query) (bool, amendment, error) { return amendIf(r.names, q, r) }

func (r *rcodeRule) amend(_ *pipeline.Query, a *pipeline.Answer) { swap(&a.Rcode, r.from, r.to) }

func amendIf(names *matcher, q *pipeline.Query, later amendment) (bool, amendment, error) {
	if !names.matches(q.Name) {
		return false, nil, nil
	}
	return true, later, nil
}
