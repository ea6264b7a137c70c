package budget

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// usualGrowth is the percentage of growth between collections. Replays allocate nothing, so collecting twice as often
	// as Go would is cheap, and a pod's memory is dear.
	usualGrowth = 50
	// mostGrowth bounds it, since the runtime also scales its smallest heap, 4 MiB, by the percentage.
	mostGrowth = 150
	// Each change stops the world, so the settings move in steps.
	growthStep, limitStep = 25, 2 * mib
)

// pace is the collector's settings. A limit of zero is none.
type pace struct {
	growth int
	limit  int64
}

// usage is the runtime's memory after a collection: the live heap, and all that is not heap objects, such as stacks.
type usage struct{ live, overhead int64 }

// paceFor leaves room for Garbage. With less, a small heap is collected hundreds of times a second, and one that is
// pressed against the soft limit without a pause, while the sockets overflow.
func (b Budget) paceFor(u usage) pace {
	growth := 100 * int64(b.Garbage) / max(1, u.live) / growthStep * growthStep
	p := pace{growth: int(min(max(growth, usualGrowth), mostGrowth))}
	if b.Heap() > 0 {
		needed := u.overhead + u.live + int64(b.Garbage)
		needed += max(mib, needed/32) // The runtime keeps so far from its limit.
		p.limit = max(b.Heap(), (needed/limitStep+1)*limitStep)
	}
	return p
}

func measure() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return usage{live: value(0), overhead: value(1) - value(2) - value(3) - value(4)}
}

// PaceCollector fits the garbage collector to the Budget, now and after each collection, for the life of the process.
// It leaves alone what GOGC or GOMEMLIMIT in the environment has set.
func (b Budget) PaceCollector(getenv func(string) string) {
	var (
		set    pace
		adjust func(struct{})
	)
	adjust = func(struct{}) {
		wanted := b.paceFor(measure())
		if wanted.growth != set.growth && getenv("GOGC") == "" {
			debug.SetGCPercent(wanted.growth)
		}
		if wanted.limit != set.limit && getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(wanted.limit)
		}
		set = wanted
		runtime.AddCleanup(new(*byte), adjust, struct{}{}) // The next collection frees this.
	}
	adjust(struct{}{})
}
