// Package task runs straight-line code that sometimes has to wait, without holding up the goroutine that started it.
//
// A Task is a coroutine. It runs on the time of whoever starts or wakes it, so work that never waits costs no trip
// through the scheduler, and work that does is finished by the goroutine that brings its result.
package task

import (
	"iter"
	"sync/atomic"
)

const (
	running int32 = iota
	parked
	woken // Wake came before the task had parked.
)

// Task runs one body, any number of times, one run at a time.
type Task struct {
	resume func() (finished, alive bool)
	stop   func()
	yield  func(finished bool) bool
	late   func()
	state  atomic.Int32
	turn   *Turn
}

// New returns a Task that runs body on each Start. After a run that had to wait, late is called by the goroutine that
// woke it last; it may start the Task again.
func New(body, late func()) *Task {
	t := &Task{late: late}
	t.resume, t.stop = iter.Pull(func(yield func(bool) bool) {
		t.yield = yield
		for body(); yield(true); {
			body()
		}
	})
	return t
}

// Start runs the body until it ends or waits, and reports whether it ended. If not, the Task now belongs to its waker.
func (t *Task) Start(turn *Turn) (finished bool) {
	for t.turn = turn; ; {
		t.state.Store(running)
		if finished, _ := t.resume(); finished {
			return true
		}
		if t.state.CompareAndSwap(running, parked) {
			return false
		}
	}
}

// Wait suspends the body until Wake. Each Wait needs exactly one Wake, which may come first.
func (t *Task) Wait() { t.yield(false) }

// Wake continues the body on the caller's time, so the caller must hold no lock.
func (t *Task) Wake(turn *Turn) {
	if t.state.Swap(woken) == parked && t.Start(turn) {
		t.late()
	}
}

// Turn is that of the goroutine on whose time the body, or late, is running.
func (t *Task) Turn() *Turn { return t.turn }

// Close frees a Task that is not in a run.
func (t *Task) Close() { t.stop() }
