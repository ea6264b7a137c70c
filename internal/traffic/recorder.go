package traffic

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
)

const (
	// samples is about the most that a Frame is made from. A client with 1% of the queries then has 10 to 20 in each.
	samples = 2048
	// maxUpstreams is four forward lines with as many as they may have.
	maxUpstreams = 60
)

// Recorder counts every query of a quiet server, and a random sample of a busy one's.
type Recorder struct {
	// skip is a power of two less one: so many queries are passed over for each that is taken.
	skip atomic.Uint32
	_    [60]byte // Every core reads skip, and the rest is written.

	mu        sync.Mutex
	began     clock.Instant
	taken     int
	offered   uint64
	sketch    *sketch
	upstreams map[netip.AddrPort]*Upstream

	// spare takes the sketch's place in Take, so that no listener waits while a Frame is made.
	spare *sketch
}

// NewRecorder returns a Recorder, which holds some 600 KiB.
func NewRecorder() *Recorder {
	return &Recorder{
		began: clock.Now(), upstreams: map[netip.AddrPort]*Upstream{},
		sketch: &sketch{seed: maphash.MakeSeed()}, spare: &sketch{seed: maphash.MakeSeed()},
	}
}

// Offer tells of one reply. The Forwarding is nil or zero if no upstream was asked.
func (r *Recorder) Offer(e *pipeline.Exchange, tier Tier, f *pipeline.Forwarding) {
	if skip := r.skip.Load(); rand.Uint32()&skip == 0 {
		r.sample(e, tier, f, uint64(skip)+1)
	}
}

func (r *Recorder) sample(e *pipeline.Exchange, tier Tier, f *pipeline.Forwarding, weight uint64) {
	key := appendKey(make([]byte, 0, maxKey), e, tier)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sketch.add(key, weight)
	if f != nil && f.To.IsValid() {
		r.addForwardingLocked(f, weight)
	}
	r.offered += weight
	if r.taken++; r.taken%samples == 0 { // A flood has begun.
		r.skip.Store(r.skip.Load()<<2 | 3)
	}
}

func (r *Recorder) addForwardingLocked(f *pipeline.Forwarding, weight uint64) {
	u := r.upstreams[f.To]
	if u == nil && len(r.upstreams) == maxUpstreams {
		return
	} else if u == nil {
		u = &Upstream{Address: f.To}
		r.upstreams[f.To] = u
	}
	if u.Count += weight; f.OverUDP {
		u.OverUDP += weight
	}
	if f.Failed {
		u.Failed += weight
	} else {
		u.Took += f.Took * time.Duration(weight)
	}
}

// Add tells of a sample that the caller has drawn, and that stands for e.Times replies.
func (r *Recorder) Add(e *pipeline.Exchange, tier Tier) {
	key := appendKey(make([]byte, 0, maxKey), e, tier)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sketch.add(key, e.Times)
}

// Take returns the traffic since the last call. It is for one goroutine.
func (r *Recorder) Take() Frame {
	r.mu.Lock()
	now, upstreams := clock.Now(), r.upstreams
	frame := Frame{Lasted: now.Sub(r.began)}
	r.skip.Store(1<<bits.Len64(r.offered/samples) - 1)
	r.sketch, r.spare = r.spare, r.sketch
	r.began, r.taken, r.offered, r.upstreams = now, 0, 0, map[netip.AddrPort]*Upstream{}
	r.mu.Unlock()

	frame.Rows = r.spare.drain()
	for _, u := range upstreams {
		frame.Upstreams = append(frame.Upstreams, *u)
	}
	return frame
}
