package dnstap

import (
	"sync"

	"github.com/keeldns/keeldns/internal/metrics"
)

// roomPerMessage bounds a queue in bytes too, since one message can have 64 KiB. Most have less than 300 bytes.
const roomPerMessage = 512

// queue holds frames for one collector. What does not fit is dropped, so that serving never waits.
type queue struct {
	limit   int // In messages.
	dropped *metrics.Counter
	filled  chan struct{}

	mu     sync.Mutex
	frames []byte
	count  int
}

func newQueue(limit int, dropped *metrics.Counter) *queue {
	return &queue{limit: limit, dropped: dropped, filled: make(chan struct{}, 1)}
}

func (q *queue) put(frames []byte, count int) {
	q.mu.Lock()
	first := q.count == 0
	fits := q.count+count <= q.limit && (len(q.frames)+len(frames))/roomPerMessage < q.limit
	if fits {
		q.frames, q.count = append(q.frames, frames...), q.count+count
	}
	q.mu.Unlock()
	if !fits {
		q.dropped.Add(0, uint64(count))
	} else if first {
		select {
		case q.filled <- struct{}{}:
		default:
		}
	}
}

// take empties the queue, which goes on with the spare buffer.
func (q *queue) take(spare []byte) (frames []byte, count int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	frames, count = q.frames, q.count
	q.frames, q.count = spare[:0], 0
	return frames, count
}

// discard drops what is left.
func (q *queue) discard() {
	_, count := q.take(nil)
	q.dropped.Add(0, uint64(count))
}
