package cache

import "github.com/keeldns/keeldns/internal/clock"

// Trim drops the entries that find would never give again. Otherwise they stay until their room is needed.
func (c *cache) Trim(now clock.Instant) {
	for _, s := range [...]*shelf{&c.successes, &c.denials} {
		s.entries.DeleteFunc(func(i *item) bool {
			return now >= i.after(i.ttl).Add(c.stale.keep) && (c.stale.keep > 0 || now >= i.after(i.ownTTL))
		})
		for _, m := range c.meters.bySite.Range {
			m.(*meter).countEntries(s)
		}
	}
}

// Retains implements replies.Retainer.
func (r *replays) Retains() int { return (*entry)(r).Size() }
