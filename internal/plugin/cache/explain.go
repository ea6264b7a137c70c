package cache

import (
	"errors"
	"time"

	"github.com/keeldns/keeldns/internal/pipeline"
)

// explain is Serve for a traced query, which starts no refresh.
func (c *cache) explain(q *pipeline.Query, m *meter, found, cutShort *entry) *pipeline.Answer {
	t := q.Trace()
	if found == nil {
		return c.miss(q, m, cutShort)
	}
	i := &found.Value
	if age := i.age(q.Now); age < i.ttl {
		t.Notef("has had the answer for %d s, and keeps it for %d s more", age, i.ttl-age)
		t.Retrace(q, c.next)
		return c.hit(q, m, found)
	}
	t.Notef("has an answer that ran out %d s ago", i.age(q.Now)-i.ttl)
	if c.stale.verify && (c.stale.recheck == 0 || int64(q.Now) >= i.retryAt.Load()) {
		deadline := q.Deadline
		if c.stale.verifyTimeout > 0 {
			q.Deadline = q.Now.Add(c.stale.verifyTimeout)
		}
		f := c.fetch(q, true)
		if q.Deadline = deadline; i.yieldsTo(&f) || errors.Is(f.Err, pipeline.ErrNotAsked) {
			f.Repeatable = false
			return hideAD(q, f.Answer)
		}
	} else {
		t.Retrace(q, c.next)
	}
	t.Notef("gives the old answer, as serve_stale allows")
	return c.recall(q, m, found, c.stale.ttl)
}

func noteStoring(q *pipeline.Query, f *fetched, kept bool) {
	t := q.Trace()
	if t.NoteAnswer(q, f.Answer); kept {
		t.Notef("keeps such an answer for %d s", f.ttl)
		t.Kept = time.Duration(f.ttl) * time.Second
	}
}
