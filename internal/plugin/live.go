package plugin

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/textfile"
)

// Live is data that is replaced whole while it is served, such as a file's content.
type Live[T any] struct {
	current atomic.Pointer[T]
	changed change.Signal
}

// Load returns the data, and makes the query's reply end when that is replaced.
func (l *Live[T]) Load(q *pipeline.Query) T {
	q.Reuse.DependOn(&l.changed)
	return l.Peek()
}

// Peek returns the data for any use but an answer. It is zero before the first Store.
func (l *Live[T]) Peek() (data T) {
	if current := l.current.Load(); current != nil {
		data = *current
	}
	return data
}

// Store replaces the data.
func (l *Live[T]) Store(data T) {
	l.current.Store(&data)
	l.changed.Fire()
}

// LiveFile is what a file held when Parse read it.
type LiveFile[T any] struct {
	First T

	path  string
	stamp textfile.Stamp
	read  func() (T, error)
}

// ReadLive calls read, which must read the file at path. Even after an error the file can be followed.
func ReadLive[T any](path string, read func() (T, error)) (f *LiveFile[T], err error) {
	f = &LiveFile[T]{path: path, stamp: textfile.StampOf(path), read: read}
	f.First, err = read()
	return f, err
}

// Follow gives the last good version of the file, which it looks at at each interval, unless that is zero. It tells
// how each new reading went.
func (f *LiveFile[T]) Follow(env *Env, interval time.Duration, tell func(error)) *Live[T] {
	live := new(Live[T])
	if live.Store(f.First); interval == 0 {
		return live
	}
	env.Go(func(ctx context.Context) {
		textfile.Follow(ctx, f.path, f.stamp, interval, func() {
			fresh, err := f.read()
			if err == nil {
				live.Store(fresh)
			}
			tell(err)
		})
	})
	return live
}
