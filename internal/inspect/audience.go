package inspect

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/traffic"
)

// maxWatchers leaves half of the connections to explain.
const maxWatchers = maxConnections / 2

// audience is those who watch the traffic. They share one Recorder, which exists only while there are any.
type audience struct {
	subject Subject

	mu       sync.Mutex
	watchers []chan traffic.Frame
	stop     context.CancelFunc
	// recording is held while the Subject records, since one audience may come before the last one's has ended.
	recording sync.Mutex
}

func (a *audience) join() (frames chan traffic.Frame, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.watchers) == maxWatchers {
		return nil, false
	}
	frames = make(chan traffic.Frame, 1)
	if a.watchers = append(a.watchers, frames); len(a.watchers) == 1 {
		var ctx context.Context
		ctx, a.stop = context.WithCancel(context.Background())
		go a.record(ctx)
	}
	return frames, true
}

func (a *audience) leave(frames chan traffic.Frame) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.watchers = slices.DeleteFunc(a.watchers, func(other chan traffic.Frame) bool { return other == frames }); len(a.watchers) == 0 {
		a.stop()
	}
}

func (a *audience) record(ctx context.Context) {
	a.recording.Lock()
	defer a.recording.Unlock()
	var (
		recorder = traffic.NewRecorder()
		ticker   = time.NewTicker(FrameEvery)
		running  sync.WaitGroup
	)
	defer ticker.Stop()
	running.Go(func() { a.subject.Record(ctx, recorder) })
	defer running.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			a.publish(a.withTroubles(recorder.Take()))
		}
	}
}

// withTroubles adds the upstreams that are out of use, which no query would show.
func (a *audience) withTroubles(frame traffic.Frame) traffic.Frame {
	for _, u := range a.subject.Upstreams() {
		if u.Trouble != "" {
			frame.Upstreams = append(frame.Upstreams, traffic.Upstream{Address: u.Address, Trouble: u.Trouble})
		}
	}
	return frame
}

// publish passes over a watcher that has yet to take the last frame.
func (a *audience) publish(frame traffic.Frame) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, frames := range a.watchers {
		select {
		case frames <- frame:
		default:
		}
	}
}
