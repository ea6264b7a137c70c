// Package replies turns packets into replies: from the reply table where it can, and from a pipeline where it must.
//
// The table knows nothing of DNS. It replays what a pipeline once said, on the terms that the pipeline set.
package replies

import (
	"time"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/table"
	"github.com/keeldns/keeldns/internal/wire"
)

// maxKey keeps queries with outsize EDNS options out of the table.
const maxKey = 384

// Table is the reply table of one version of the Corefile.
type Table struct {
	entries *table.Table[stored]
}

type entry = table.Entry[stored]

type stored struct {
	until     clock.Instant
	agesFrom  clock.Instant
	terms     pipeline.Terms
	reply     wire.Reply
	observers []pipeline.Observer
	// Most replies have no more than these, which then lie beside the rest.
	fewDependencies [3]change.Dependency
	fewObservers    [3]pipeline.Observer
}

// NewTable returns a Table of at most so many bytes. Replies that were never replayed get half of that at most.
func NewTable(bytes int) *Table {
	return &Table{table.New[stored](table.Limits{Bytes: bytes, Probation: bytes / 2})}
}

// Size returns the number of replies and their bytes.
func (t *Table) Size() (entries, bytes int) { return t.entries.Size() }

// Clear empties the table.
func (t *Table) Clear() { t.entries.Clear() }

func (t *Table) find(key []byte, client *pipeline.Client, now clock.Instant) *entry {
	for e := t.entries.Find(key); e != nil; e = e.Sibling() {
		if s := &e.Value; s.current(now) && s.terms.Admit(client) {
			e.Use()
			return e
		}
	}
	return nil
}

func (t *Table) keep(key []byte, reply wire.Reply, client *pipeline.Client, q *pipeline.Query, a *pipeline.Answer) *entry {
	if !keepable(key, q, a) {
		return nil
	}
	e := newEntry(key, reply, q, a)
	t.entries.Put(e, e.Value.terms.Size()+q.Reuse.Retained(), func(old *stored) bool { return !old.current(q.Now) || old.terms.Admit(client) })
	return e
}

func keepable(key []byte, q *pipeline.Query, a *pipeline.Answer) bool {
	return len(key) <= maxKey && q.Now < q.Reuse.End() && q.Reuse.Repeatable(pipeline.Mark{}, a)
}

func newEntry(key []byte, reply wire.Reply, q *pipeline.Query, a *pipeline.Answer) *entry {
	e, room := table.NewEntry[stored](key, reply.Size())
	s := &e.Value
	s.until, s.agesFrom, s.reply = q.Reuse.End(), a.AgesFrom, reply.CopyTo(room)
	s.terms, s.observers = q.Reuse.Terms(pipeline.Mark{}, s.fewDependencies[:]), append(s.fewObservers[:0], q.Reuse.Observers()...)
	return e
}

func (s *stored) current(now clock.Instant) bool { return now < s.until && s.terms.Current() }

func (s *stored) age(now clock.Instant) uint32 {
	if s.agesFrom == 0 || now < s.agesFrom {
		return 0
	}
	return uint32(now.Sub(s.agesFrom) / time.Second)
}
