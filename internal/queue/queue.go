// Package queue is a list from oldest to newest whose elements hold their own links, so that joining it allocates
// nothing and leaving it from any place takes constant time.
package queue

// Links is embedded in a T, which can then be in one Queue at a time.
type Links[T any] struct{ older, newer *T }

// Newer is the next in the Queue, or nil.
func (l *Links[T]) Newer() *T { return l.newer }

func (l *Links[T]) links() *Links[T] { return l } //nolint:unused // Queue calls it through P.

type linked[T any] interface {
	*T
	links() *Links[T]
}

// Queue holds Ts, and P is *T. The zero Queue is empty.
type Queue[T any, P linked[T]] struct {
	oldest, newest *T
	length         int
}

// Oldest is nil if there is none.
func (q *Queue[T, P]) Oldest() *T { return q.oldest }

// Len is the number of elements.
func (q *Queue[T, P]) Len() int { return q.length }

// Push makes an element, which must be in no Queue, the newest.
func (q *Queue[T, P]) Push(element *T) {
	if P(element).links().older = q.newest; q.newest == nil {
		q.oldest = element
	} else {
		P(q.newest).links().newer = element
	}
	q.newest, q.length = element, q.length+1
}

// Remove takes out an element of this Queue.
func (q *Queue[T, P]) Remove(element *T) {
	l := P(element).links()
	if l.older == nil {
		q.oldest = l.newer
	} else {
		P(l.older).links().newer = l.newer
	}
	if l.newer == nil {
		q.newest = l.older
	} else {
		P(l.newer).links().older = l.older
	}
	*l, q.length = Links[T]{}, q.length-1
}
