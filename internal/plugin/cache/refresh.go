package cache

import (
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// serveStale answers from an expired entry, or with what replaces it if the mode is verify.
func (c *cache) serveStale(q *pipeline.Query, m *meter, e *entry) *pipeline.Answer {
	var fresh *pipeline.Answer
	switch i := &e.Value; {
	case !c.stale.verify:
		c.refresh(q, m, i, true)
	case c.stale.recheck > 0 && !i.claim(q.Now):
	case c.stale.verifyTimeout == 0:
		fresh = c.renew(q, m, i, true)
	default:
		fresh = c.renewWithin(q, m, i)
	}
	if fresh != nil {
		q.Observe(&m.shelves[e.Value.shelf.index].hit)
		fresh.Repeatable = false // Its terms may have gone to a background query.
		return hideAD(q, fresh)
	}
	q.Count(m.servedStale)
	return c.recall(q, m, e, c.stale.ttl)
}

// claim makes the caller the one to refresh an item, unless another is at it or has just failed.
func (i *item) claim(now clock.Instant) bool {
	return now >= clock.Instant(i.retryAt.Load()) && i.refreshing.CompareAndSwap(false, true)
}

// refresh renews an item in the background.
func (c *cache) refresh(q *pipeline.Query, m *meter, i *item, stale bool) {
	if !i.claim(q.Now) {
		return
	}
	if q.Background(func(q *pipeline.Query) { c.renew(q, m, i, stale) }) {
		m.prefetches.Inc()
	} else {
		i.refreshing.Store(false)
	}
}

// renewWithin waits for renew only up to the verify timeout, and lets it go on after that.
func (c *cache) renewWithin(q *pipeline.Query, m *meter, i *item) *pipeline.Answer {
	var fresh *pipeline.Answer
	done := make(chan struct{})
	started := q.Background(func(q *pipeline.Query) {
		defer close(done)
		fresh = c.renew(q, m, i, true)
	})
	if !started {
		i.refreshing.Store(false)
	} else if q.Await(done, c.stale.verifyTimeout) {
		return fresh
	}
	return nil
}

// renew asks again for an item, and returns the answer if that takes the item's place. A failure leaves it be.
func (c *cache) renew(q *pipeline.Query, m *meter, i *item, stale bool) *pipeline.Answer {
	defer i.refreshing.Store(false)
	f := c.fetch(q, true)
	if f.settles() {
		c.store(q, m, &f)
	}
	if i.yieldsTo(&f) {
		return f.Answer
	}
	if stale {
		i.retryAt.Store(int64(q.Now.Add(c.stale.recheck)))
	}
	return nil
}

// yieldsTo reports whether a fresh answer is given in the item's place.
func (i *item) yieldsTo(f *fetched) bool {
	return f.settles() && (f.answers || !i.answers || !i.shelf.cache.stale.preferPositive)
}
