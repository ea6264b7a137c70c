// Package cache keeps what upstreams have said, and clamps the TTLs of all that passes through it.
//
// It does not store Repeatable answers, such as those for cluster names: the reply table keeps them for as long as
// they are true. A replay of one counts here as a hit.
package cache

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/table"
	"github.com/keeldns/keeldns/internal/wire"
)

type cache struct {
	*config
	next               pipeline.Handler
	successes, denials shelf
	meters             meters
}

// shelf holds one of the two types of answer.
type shelf struct {
	shelfConfig
	cache   *cache
	index   int // Into shelfNames.
	entries *table.Table[item]
}

type poolKey struct{}

func newCache(env *plugin.Env, config *config, next pipeline.Handler) (*cache, error) {
	pool, err := plugin.Share(env, poolKey{}, func() (*table.Pool, func(context.Context), error) {
		return &table.Pool{Bytes: env.Budget.Caches}, nil, nil
	})
	if err != nil {
		return nil, err
	}
	c := &cache{config: config, next: next, successes: shelf{shelfConfig: config.success}, denials: shelf{shelfConfig: config.denial, index: 1}}
	c.meters.init(env.Metrics, config.zones)
	for _, s := range []*shelf{&c.successes, &c.denials} {
		s.cache, s.entries = c, table.New[item](table.Limits{Bytes: pool.Bytes, Entries: s.capacity, Pool: pool})
		env.OnEnd(s.entries.Clear)
	}
	return c, nil
}

func (c *cache) Serve(q *pipeline.Query) *pipeline.Answer {
	if !c.zones.Contain(q.Name) || q.Type == dns.TypeAXFR || q.Type == dns.TypeIXFR || q.Opcode() != dns.OpcodeQuery {
		return c.next.Serve(q)
	}
	m := c.meters.at(q.Site)
	found, expired := c.find(q)
	switch {
	case q.Traced():
		return c.explain(q, m, found, expired)
	case found == nil:
		return c.miss(q, m, expired)
	case q.Now < found.Value.after(found.Value.ttl):
		return c.hit(q, m, found)
	}
	return c.serveStale(q, m, found)
}

// appendKey includes the options that go upstream, such as a client's subnet, since the answer may depend on them.
func appendKey(key []byte, q *pipeline.Query) []byte {
	flags := byte(0)
	for _, set := range [...]bool{q.DO, q.CheckingDisabled} {
		if flags <<= 1; set {
			flags |= 1
		}
	}
	key = append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(key, q.Type), q.Class), flags)
	key = append(key, q.Name...)
	for _, option := range q.Options {
		if option.Option() != dns.EDNS0NSID {
			key = append(key, fmt.Sprintf("\x00%d %q", option.Option(), option)...)
		}
	}
	return key
}

// keySize fits all but the longest names on the stack.
const keySize = 128

// find returns an entry that is fresh, or that serve_stale allows. Failing that it may return one that has expired
// only because the cache cut its TTL short.
func (c *cache) find(q *pipeline.Query) (found, cutShort *entry) {
	key := appendKey(make([]byte, 0, keySize), q)
	for _, s := range [...]*shelf{&c.successes, &c.denials} {
		e := s.entries.Find(key)
		if e == nil || !e.Value.terms.Current() || !e.Value.terms.Admit(q.Peer()) {
			continue
		}
		if q.Now < e.Value.after(e.Value.ttl).Add(c.stale.keep) {
			return e, nil
		}
		if cutShort == nil && c.stale.keep == 0 && q.Now < e.Value.after(e.Value.ownTTL) {
			cutShort = e
		}
	}
	return nil, cutShort
}

// maxRetained is the largest entry that its replays refer to.
const maxRetained = 1024

func (c *cache) hit(q *pipeline.Query, m *meter, e *entry) *pipeline.Answer {
	i := &e.Value
	age, replayFor := i.age(q.Now), i.ttl
	ttl := i.ttl - age
	if c.keepTTL {
		ttl = i.ttl
	}
	a := c.recall(q, m, e, ttl)
	if a.Repeatable = true; !c.keepTTL {
		a.AgesFrom = i.after(age)
	}
	if c.prefetch.hits > 0 {
		// Replays stop where prefetching may start, so that it is decided here.
		replayFor -= uint32((uint64(i.ttl)*uint64(c.prefetch.percent) + 99) / 100)
		if !q.Traced() && i.hit(q.Now, 1) >= uint64(c.prefetch.hits) && age >= replayFor {
			c.refresh(q, m, i, false)
		}
	}
	q.Reuse.Until(i.after(replayFor))
	// A replay may outlive the entry, and a truncated one is far smaller than it.
	if e.Size() <= maxRetained {
		q.Observe((*replays)(e))
		q.Reuse.Retain(e.Size())
	} else if c.prefetch.hits > 0 {
		a.Repeatable = false // Its hits have to be counted.
	}
	return a
}

// recall makes an answer from an entry, and counts it as a hit.
func (c *cache) recall(q *pipeline.Query, m *meter, e *entry, ttl uint32) *pipeline.Answer {
	if !q.Traced() {
		e.Use()
	}
	q.Observe(&m.shelves[e.Value.shelf.index].hit)
	q.Reuse.Inherit(&e.Value.terms)
	a := q.Answer(name)
	if err := wire.Unpack(&a.Msg, e.Value.message, q.Name); err != nil {
		return q.Fail(dns.RcodeServerFailure, fmt.Errorf("stored answer: %w", err))
	}
	// Some old resolvers drop a reply that is neither authoritative nor recursive, so CoreDNS sets AA on all of these.
	a.Authoritative, a.RecursionDesired, a.CheckingDisabled = true, q.RecursionDesired, q.CheckingDisabled
	setTTL(a, ttl)
	return hideAD(q, a)
}

// hideAD clears a flag that the client has not asked for (RFC 6840, section 5.8).
func hideAD(q *pipeline.Query, a *pipeline.Answer) *pipeline.Answer {
	a.AuthenticatedData = a.AuthenticatedData && (q.DO || q.AuthenticatedData)
	return a
}

func (c *cache) miss(q *pipeline.Query, m *meter, cutShort *entry) *pipeline.Answer {
	f := c.fetch(q, cutShort != nil)
	if f.Err != nil && cutShort != nil && !errors.Is(f.Err, pipeline.ErrNotAsked) {
		if i := &cutShort.Value; i.age(q.Now) < i.ownTTL {
			q.Count(m.servedStale)
			return c.recall(q, m, cutShort, min(i.ttl, i.ownTTL-i.age(q.Now)))
		}
	}
	if f.shelf != nil {
		q.Observe(&m.shelves[f.shelf.index].missThenHit)
	} else {
		q.Observe(&m.miss)
	}
	c.store(q, m, &f)
	return hideAD(q, f.Answer)
}

// fetched is an answer from the later stages, with its TTLs clamped.
type fetched struct {
	*pipeline.Answer
	verdict
	mark     pipeline.Mark
	ttl      uint32
	lifetime uint32
	shelf    *shelf // Nil if it is not to be kept.
}

func (c *cache) fetch(q *pipeline.Query, hasFallback bool) (f fetched) {
	// The stored answer must do for clients that want AD too.
	wantsAD, hadFallback := q.AuthenticatedData, q.HasFallback
	q.AuthenticatedData, q.HasFallback, f.mark = true, hasFallback, q.Reuse.Mark()
	f.Answer = c.next.Serve(q)
	if q.AuthenticatedData, q.HasFallback = wantsAD, hadFallback; f.Err != nil || f.Drop {
		return f
	}
	f.verdict = judge(q, f.Answer)
	s := &c.successes
	if f.kind == pipeline.NoName || f.kind == pipeline.NoData || f.kind == pipeline.ServerError {
		s = &c.denials
	}
	if f.ttl, f.lifetime = min(max(f.ownTTL, s.minTTL), s.maxTTL), lifetime(f.Answer, f.verdict); f.kind == pipeline.ServerError {
		f.ttl = c.failureTTL
	}
	q.HoldTTLs(f.Answer)
	setTTL(f.Answer, f.ttl)
	if f.storable && f.ttl > 0 && !s.disabled.Contain(q.Name) && !q.Reuse.Personal(f.mark) {
		f.shelf = s
	}
	return f
}

// settles reports whether the answer says how things stand, as opposed to a failure to find out.
func (f *fetched) settles() bool {
	return f.Err == nil && !f.Drop && !f.Truncated && (f.Rcode == dns.RcodeSuccess || f.Rcode == dns.RcodeNameError)
}

// store keeps an answer if it may, and drops what that has outdated.
func (c *cache) store(q *pipeline.Query, m *meter, f *fetched) {
	key := appendKey(make([]byte, 0, keySize), q)
	keepsOld := false
	if c.stale.preferPositive && !f.answers {
		old := c.successes.entries.Find(key)
		keepsOld = old != nil && old.Value.answers && q.Now < old.Value.after(old.Value.ttl).Add(c.stale.keep)
	}
	s := f.shelf
	if q.Reuse.Repeatable(f.mark, f.Answer) || keepsOld && s == &c.successes {
		s = nil
	}
	if q.Traced() {
		noteStoring(q, f, s != nil)
		return
	}
	if f.settles() && !q.Reuse.Personal(f.mark) {
		for _, other := range [...]*shelf{&c.successes, &c.denials} {
			if other != s && (other == &c.denials || !keepsOld) && other.entries.Delete(key) {
				m.countEntries(other)
			}
		}
	}
	if s == nil {
		return
	}
	packer := wire.NewPacker()
	defer packer.Release()
	message, err := packer.Message(&f.Msg, q.Type, q.Class, wire.Layout{Name: q.Name, Limit: dns.MaxMsgSize})
	if err != nil || wire.Flags(message)&wire.FlagTC != 0 {
		m.drops.Inc()
		return
	}
	e, room := table.NewEntry[item](key, len(message))
	e.Value = item{
		message: append(room, message...), terms: q.Reuse.Terms(f.mark, nil), shelf: s,
		stored: q.Now, ttl: f.ttl, ownTTL: f.lifetime, answers: f.answers,
	}
	if c.prefetch.hits > 0 {
		if previous := s.entries.Find(key); previous != nil {
			e.Value.hits.Store(previous.Value.hits.Load())
			e.Value.lastHit.Store(previous.Value.lastHit.Load())
		}
	}
	evicted := s.entries.Put(e, e.Value.terms.Size(), nil)
	m.shelves[s.index].evictions.Add(0, uint64(evicted))
	m.countEntries(s)
}
