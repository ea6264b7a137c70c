package logging

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// backlog holds some 8,000 query lines, which rides out a log collector's usual pauses.
	backlog = 1 << 20
	// gather is the pause between writes, so that a busy server pays for one system call in hundreds of lines.
	gather = 2 * time.Millisecond
	// patience bounds Flush, since a reader that has gone must not keep the process from ending.
	patience = time.Second
)

// Output queues lines for a writer that may stall. When the queue is full it drops lines, and counts them.
type Output struct {
	writer  io.Writer
	debug   atomic.Bool
	dropped atomic.Uint64

	mu         sync.Mutex
	queued     []byte
	spare      []byte
	unreported int           // Lines dropped since the last write.
	idle       chan struct{} // Closed when the writing goroutine ends; nil while there is none.
}

// NewOutput returns an Output that writes to w.
func NewOutput(w io.Writer) *Output { return &Output{writer: w} }

// Logger returns a Logger that writes to o.
func (o *Output) Logger() Logger { return Logger{output: o} }

// SetDebug turns Debug lines on or off.
func (o *Output) SetDebug(on bool) { o.debug.Store(on) }

// Dropped is the number of lines lost so far.
func (o *Output) Dropped() uint64 { return o.dropped.Load() }

// Print queues one line of our own words, with no level.
func (o *Output) Print(line string) { o.add("", "", Printable([]byte(line))) }

// Flush waits a moment for the queue to be written.
func (o *Output) Flush() {
	o.mu.Lock()
	idle := o.idle
	o.mu.Unlock()
	if idle != nil {
		select {
		case <-idle:
		case <-time.After(patience):
		}
	}
}

func (o *Output) add(level Level, prefix string, text []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queued) >= backlog {
		o.unreported++
		o.dropped.Add(1)
		return
	}
	o.queued = append(append(append(append(o.queued, level...), prefix...), text...), '\n')
	if o.idle == nil {
		o.idle = make(chan struct{})
		go o.write()
	}
}

func (o *Output) write() {
	for lines := o.take(); lines != nil; lines = o.take() {
		_, _ = o.writer.Write(lines) // There is nowhere left to report a failure.
		time.Sleep(gather)
	}
}

// take swaps the queue for an empty one. With nothing queued it marks the writing goroutine as ended.
func (o *Output) take() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.queued) == 0 {
		close(o.idle)
		o.idle = nil
		return nil
	}
	if o.unreported > 0 {
		o.queued = fmt.Appendf(o.queued, "%sDropped %d log lines: the log is not being read fast enough\n", Warning, o.unreported)
		o.unreported = 0
	}
	o.queued, o.spare = o.spare[:0], o.queued
	return o.spare
}
