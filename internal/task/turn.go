package task

import "slices"

// Turn is a stretch of one goroutine's work, such as a batch of packets. What the Tasks that it runs want to send is
// gathered, and goes out together at its end. A nil Turn gathers nothing.
type Turn struct {
	due []Flusher
}

// Flusher has something queued.
type Flusher interface {
	Flush()
}

// Flush has f flushed at the end of the Turn, or at once if that is nil. The caller must hold no lock.
func (t *Turn) Flush(f Flusher) {
	if t == nil {
		f.Flush()
	} else if !slices.Contains(t.due, f) {
		t.due = append(t.due, f)
	}
}

// End flushes all that is due. The Turn can then be used again.
func (t *Turn) End() {
	for _, f := range t.due {
		f.Flush()
	}
	clear(t.due)
	t.due = t.due[:0]
}
