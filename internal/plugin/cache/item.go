package cache

import (
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/table"
)

// item is a stored answer.
type item struct {
	message []byte
	terms   pipeline.Terms
	shelf   *shelf
	stored  clock.Instant
	ttl     uint32 // As the cache has clamped it.
	ownTTL  uint32 // As it came.
	answers bool   // It has the records that were asked for.

	refreshing atomic.Bool
	hits       atomic.Uint64
	lastHit    atomic.Int64
	retryAt    atomic.Int64
}

type entry = table.Entry[item]

// after returns the moment at which the item is so many seconds old.
func (i *item) after(seconds uint32) clock.Instant {
	return i.stored.Add(time.Duration(seconds) * time.Second)
}

func (i *item) age(now clock.Instant) uint32 { return uint32(max(0, now.Sub(i.stored)) / time.Second) }

// hit counts uses, and returns how many there have been in a row with no long gap between them.
func (i *item) hit(now clock.Instant, times uint64) uint64 {
	if last := clock.Instant(i.lastHit.Swap(int64(now))); now.Sub(last) > i.shelf.cache.prefetch.gap {
		i.hits.Store(0)
	}
	return i.hits.Add(times)
}

// replays tells an entry of the uses that the reply table spares it, so that it stays as popular as it is.
type replays entry

func (r *replays) Observe(e *pipeline.Exchange) {
	if !e.Replayed {
		return
	}
	if (*entry)(r).Use(); r.Value.shelf.cache.prefetch.hits > 0 {
		r.Value.hit(e.Arrived, e.Times)
	}
}

func (*replays) CountsOnly() {}

// verdict is what an answer means to the cache.
type verdict struct {
	kind     pipeline.Kind
	ownTTL   uint32
	answers  bool
	storable bool
}

func judge(q *pipeline.Query, a *pipeline.Answer) verdict {
	v := verdict{kind: a.Kind(), ownTTL: math.MaxUint32, answers: answersQuestion(q, a)}
	hasSOA := pipeline.HasType(a.Ns, dns.TypeSOA)
	endsShort := v.kind == pipeline.Positive && len(a.Answer) > 0 && !v.answers // Such as a CNAME to a name without the type.
	if endsShort && hasSOA {
		v.kind = pipeline.NoData
	}
	for rr := range a.Records() {
		v.ownTTL = min(v.ownTTL, rr.Header().Ttl)
		if signature, ok := rr.(*dns.RRSIG); ok && q.DO && !signature.ValidityPeriod(time.Now()) {
			v.kind = pipeline.OtherError
		}
	}
	if v.ownTTL == math.MaxUint32 || v.kind == pipeline.Referral || v.kind == pipeline.OtherError {
		v.ownTTL = shortTTL
	}
	// A denial without an SOA says nothing of how long it holds (RFC 2308, section 5).
	v.storable = !a.Truncated && v.kind != pipeline.OtherError && (hasSOA || !endsShort && v.kind != pipeline.NoName)
	// Without RD, anything short of an answer or a denial may only mean that the upstream did not look.
	v.storable = v.storable && (q.RecursionDesired || v.answers || hasSOA)
	return v
}

// answersQuestion reports whether the answer section leads, by any CNAMEs, to a record of the type asked.
func answersQuestion(q *pipeline.Query, a *pipeline.Answer) bool {
	if a.Rcode != dns.RcodeSuccess {
		return false
	}
	const maxChain = 16
	for name, links := q.Name, 0; name != "" && links <= maxChain; links++ {
		target := ""
		for _, rr := range a.Answer {
			if h := rr.Header(); !strings.EqualFold(h.Name, name) {
				continue
			} else if h.Rrtype == q.Type || q.Type == dns.TypeANY {
				return true
			} else if alias, ok := rr.(*dns.CNAME); ok {
				target = alias.Target
			}
		}
		name = target
	}
	return false
}

// lifetime is how long an answer may be served by its own account. For a denial the SOA has a say too.
func lifetime(a *pipeline.Answer, v verdict) uint32 {
	ttl := v.ownTTL
	for _, rr := range a.Ns {
		if soa, ok := rr.(*dns.SOA); ok {
			ttl = min(ttl, soa.Minttl)
		}
	}
	if v.kind == pipeline.ServerError {
		return 0
	}
	return ttl
}

func setTTL(a *pipeline.Answer, ttl uint32) {
	for rr := range a.Records() {
		rr.Header().Ttl = ttl
	}
}
