package table

// queue is a list of entries from oldest to newest.
type queue[V any] struct {
	oldest, newest *Entry[V]
	count, bytes   int
}

func (q *queue[V]) push(e *Entry[V]) {
	if e.older = q.newest; e.older == nil {
		q.oldest = e
	} else {
		e.older.newer = e
	}
	q.newest, q.count, q.bytes = e, q.count+1, q.bytes+int(e.size)
}

func (q *queue[V]) remove(e *Entry[V]) {
	if e.older == nil {
		q.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		q.newest = e.older
	} else {
		e.newer.older = e.older
	}
	e.older, e.newer, q.count, q.bytes = nil, nil, q.count-1, q.bytes-int(e.size)
}
