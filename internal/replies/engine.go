package replies

import (
	"sync"
	"sync/atomic"

	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/traffic"
)

// maxIdleJobs covers the swing in waiting queries of a busy server, whose stacks need not then be grown again.
const maxIdleJobs = 256

// Engine is what all the Responders of a process share.
type Engine struct {
	// Replays counts the replies given from the table.
	Replays *metrics.Counter
	// Mirror may be set before the first query.
	Mirror Mirror
	// Recorder is nil unless somebody watches the traffic.
	Recorder atomic.Pointer[traffic.Recorder]
	// Stacktrace adds the stack to the log line for a panic.
	Stacktrace atomic.Bool

	log        logging.Logger
	guard      pipeline.Guard
	panics     *metrics.Counter
	responders atomic.Uint32

	mu   sync.Mutex
	idle []*job
}

// NewEngine returns an Engine. See pipeline.Guard for maxWaiting.
func NewEngine(log logging.Logger, registry *metrics.Registry, maxWaiting int) *Engine {
	e := &Engine{
		Replays: registry.Counters("keeldns_reply_table_hits_total", "Replies given from the reply table.").With(),
		log:     log,
		panics:  registry.Counters("coredns_panics_total", "Queries that ended in a panic.").With(),
	}
	e.guard.MaxWaiting, e.guard.Panicked = maxWaiting, func(q *pipeline.Query, cause any, stack []byte) { e.panicked(q.Asked(), cause, stack) }
	return e
}

// Close frees what the Engine keeps for later queries.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, j := range e.idle {
		j.trip.Task.Close()
	}
	e.idle = nil
}

func (e *Engine) panicked(name string, cause any, stack []byte) {
	e.panics.Inc()
	if e.Stacktrace.Load() {
		e.log.Errorf("Recovered from panic in the query for %s: %v: %s", name, cause, stack)
	} else {
		e.log.Errorf("Recovered from panic in the query for %s: %v", name, cause)
	}
}

func (e *Engine) takeJob() *job {
	e.mu.Lock()
	if last := len(e.idle) - 1; last >= 0 {
		j := e.idle[last]
		e.idle[last], e.idle = nil, e.idle[:last]
		e.mu.Unlock()
		return j
	}
	e.mu.Unlock()
	j := &job{engine: e}
	j.trip.Guard, j.trip.Task = &e.guard, task.New(j.run, j.deliver)
	return j
}

func (e *Engine) putJob(j *job) {
	e.mu.Lock()
	keep := len(e.idle) < maxIdleJobs
	if keep {
		e.idle = append(e.idle, j)
	}
	e.mu.Unlock()
	if !keep {
		j.trip.Task.Close()
	}
}
