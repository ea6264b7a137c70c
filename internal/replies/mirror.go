package replies

import (
	"slices"
	"unsafe"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/wire"
)

// Mirror gives replies again without the process, as the kernel table does.
type Mirror interface {
	// Offer tells of a reply that has just been stored, or replayed, and that any UDP client of the same address and
	// family may get. It runs on a listener's time, and must not keep the Exchange.
	Offer(r Replay, e *pipeline.Exchange)
	// Fits reports whether such an Offer could be taken.
	Fits(r Replay, e *pipeline.Exchange) bool
}

// Replay is a reply in the table. It stays valid, and the same, after the table has dropped it.
type Replay struct{ entry *entry }

func (e *Engine) offer(kept *entry, exchange *pipeline.Exchange) {
	if e.Mirror != nil && unmirrored(&kept.Value, &exchange.Client) == mirrorable {
		e.Mirror.Offer(Replay{kept}, exchange)
	}
}

// hindrance is why a Mirror is not offered a reply.
type hindrance int

const (
	mirrorable hindrance = iota
	overStream
	conditional
	rotating
	witnessed
)

func unmirrored(s *stored, client *pipeline.Client) hindrance {
	switch {
	case client.Transport != pipeline.UDP:
		return overStream
	case s.terms.Conditional():
		return conditional
	case s.reply.Rotates():
		return rotating
	case slices.ContainsFunc(s.observers, isWitness):
		return witnessed
	}
	return mirrorable
}

func isWitness(o pipeline.Observer) bool {
	_, counts := o.(pipeline.Tally)
	return !counts
}

// Reply is the reply, with its TTLs as they were at AgesFrom.
func (r Replay) Reply() *wire.Reply { return &r.entry.Value.reply }

// AgesFrom is the moment from which the TTLs count down, or zero.
func (r Replay) AgesFrom() clock.Instant { return r.entry.Value.agesFrom }

// Until is the moment from which it must not be given.
func (r Replay) Until() clock.Instant { return r.entry.Value.until }

// Dependencies must all hold for it to be given.
func (r Replay) Dependencies() []change.Dependency { return r.entry.Value.terms.Dependencies() }

// From reports whether the Replay is what the Service's table holds for the query now. One that a listener made just
// before a reload is from none of the new Services.
func (r Replay) From(s *Service, e *pipeline.Exchange) bool {
	// Table.find would count as a use, and so take every one-off name out of probation.
	for held := s.Table.entries.Find(appendKey(make([]byte, 0, maxKey), s, &e.Request, &e.Client)); held != nil; held = held.Sibling() {
		if held == r.entry {
			return held.Value.current(e.Arrived)
		}
	}
	return false
}

// Retainer is an Observer that keeps a cached answer alive, to tell the cache how popular that is.
type Retainer interface{ Retains() (bytes int) }

// Account is who must hear of a reply's replays. It holds copies, since a slice of the reply's would keep that alive.
type Account struct {
	few  [3]pipeline.Observer
	more *[]pipeline.Observer
	size int
}

// Account returns what a Mirror must keep to count its replays. Retainers are left out if they would take its Size past
// room; it may be larger even so.
func (r Replay) Account(room int) (a Account) {
	kept := 0
	for _, o := range r.entry.Value.observers {
		if retainer, ok := o.(Retainer); ok {
			if a.size+retainer.Retains() > room {
				continue
			}
			a.size += retainer.Retains()
		}
		if kept++; kept <= len(a.few) {
			a.few[kept-1] = o
			continue
		}
		if a.more == nil {
			a.more = new([]pipeline.Observer)
			a.size += int(unsafe.Sizeof(*a.more))
		}
		*a.more, a.size = append(*a.more, o), a.size+int(unsafe.Sizeof(o))
	}
	return a
}

// Size is the memory that the Account keeps alive outside itself.
func (a *Account) Size() int { return a.size }

// Count accounts for e.Times replays that the Mirror has made, as if the table had.
func (a *Account) Count(e *pipeline.Exchange) {
	e.Replayed = true
	for _, o := range a.few {
		if o != nil {
			o.Observe(e)
		}
	}
	if a.more != nil {
		for _, o := range *a.more {
			o.Observe(e)
		}
	}
}
