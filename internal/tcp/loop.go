package tcp

import (
	"net/netip"
	"sync"
	"sync/atomic"
)

// readiness is what a socket is watched for, or is ready for. One that has failed is ready for both.
type readiness uint8

const (
	readable readiness = 1 << iota
	writable
)

type event struct {
	fd    int
	ready readiness
}

// loop runs its connections one at a time. A connection gets one read in each round, so none can keep it for long.
type loop struct {
	*watcher
	load atomic.Int32 // The size of conns.

	mu    sync.Mutex
	conns map[int]*Conn
}

func (l *loop) adopt(fd int, remote, local netip.AddrPort) *Conn {
	c := &Conn{Remote: remote, Local: local, loop: l, fd: fd}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns[fd] = c
	l.load.Add(1)
	return c
}

// drop must come before the descriptor is closed, when its number may go to another.
func (l *loop) drop(fd int) {
	l.forget(fd)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conns, fd)
	l.load.Add(-1)
}

func (l *loop) run(listening int, accept func(limit int) (listening bool)) {
	for {
		events, ended := l.wait()
		if ended {
			return
		}
		for _, e := range events {
			if e.fd == listening {
				// A try that finds nobody is dear, but one a round would be too few beside many busy connections.
				if !accept(1 + len(events)/4) {
					listening = -1
				}
				continue
			}
			l.mu.Lock()
			c := l.conns[e.fd]
			l.mu.Unlock()
			if c != nil {
				c.notify(e.ready)
			}
		}
	}
}
