package tcp

import (
	"sync"

	"github.com/keeldns/keeldns/internal/task"
)

// maxIdleHandlers covers the swing in open connections of clients that open one for each query.
const maxIdleHandlers = 32

// handlers keeps coroutines from one connection to the next, since a TLS handshake grows a new stack several times.
type handlers struct {
	handle func(*Conn)
	busy   sync.WaitGroup

	mu   sync.Mutex
	idle []*handler
}

type handler struct {
	task *task.Task
	conn *Conn
}

func (hs *handlers) start(c *Conn) {
	hs.busy.Add(1)
	h := hs.take()
	if h.conn, c.task = c, h.task; h.task.Start(nil) {
		hs.put(h)
	}
}

func (hs *handlers) take() *handler {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if last := len(hs.idle) - 1; last >= 0 {
		h := hs.idle[last]
		hs.idle[last], hs.idle = nil, hs.idle[:last]
		return h
	}
	h := new(handler)
	h.task = task.New(func() {
		hs.handle(h.conn)
		_ = h.conn.Close()
	}, func() { hs.put(h) })
	return h
}

func (hs *handlers) put(h *handler) {
	defer hs.busy.Done()
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if h.conn = nil; len(hs.idle) < maxIdleHandlers {
		hs.idle = append(hs.idle, h)
	} else {
		h.task.Close()
	}
}

// close waits for the busy ones. No more may be started.
func (hs *handlers) close() {
	hs.busy.Wait()
	for _, h := range hs.idle {
		h.task.Close()
	}
	hs.idle = nil
}
