package node

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// settle hands memory back to the node as soon as a burst of work is over, the start included, until ctx ends. The
// runtime would wait two minutes for its next collection, and keep room for another burst even then.
func settle(ctx context.Context, trim func()) {
	const (
		calm, worthwhile = 256 << 10, 1 << 20 // Bytes allocated in a second, and bytes gained since the last time.
		// By then the answers of the burst have ended too, with the usual cache of 30 seconds.
		onceMoreAfter = 31 * time.Second
	)
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var (
		last, settled usage
		onceMore      time.Time
	)
	for {
		var tick time.Time
		select {
		case <-ctx.Done():
			return
		case tick = <-ticker.C:
		}
		now := readUsage()
		grown, due := now.held > settled.held+worthwhile, !onceMore.IsZero() && tick.After(onceMore)
		if now.allocated-last.allocated < calm && (grown || due) {
			trim()
			runtime.GC() // What pools hold goes only with the second collection.
			debug.FreeOSMemory()
			now = readUsage()
			if settled, onceMore = now, (time.Time{}); grown {
				onceMore = tick.Add(onceMoreAfter)
			}
		}
		last, settled.held = now, min(settled.held, now.held)
	}
}

// usage is the bytes that the runtime has ever allocated, and those that it holds now.
type usage struct{ allocated, held uint64 }

func readUsage() usage {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return usage{samples[0].Value.Uint64(), samples[1].Value.Uint64() - samples[2].Value.Uint64()}
}
