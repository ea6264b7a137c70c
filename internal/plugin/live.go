package plugin

import (
	"sync/atomic"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// Live is data that is replaced whole while it is served, such as a file's content. Store comes before the first Load.
type Live[T any] struct {
	current atomic.Pointer[T]
	changed change.Signal
}

// Load returns the data, and makes the query's reply end when that is replaced.
func (l *Live[T]) Load(q *pipeline.Query) T {
	q.Reuse.DependOn(&l.changed)
	return *l.current.Load()
}

// Store replaces the data.
func (l *Live[T]) Store(data T) {
	l.current.Store(&data)
	l.changed.Fire()
}
