package pipeline

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/miekg/dns"
)

// Guard is shared by all the queries of a server.
type Guard struct {
	// MaxWaiting bounds the queries in Await and in Background together.
	MaxWaiting int
	// Panicked hears of a panic in a stage. The query gets SERVFAIL.
	Panicked func(q *Query, cause any, stack []byte)

	waiting atomic.Int64
}

func (g *Guard) serve(h Handler, q *Query) (a *Answer) {
	defer func() {
		if cause := recover(); cause != nil {
			g.Panicked(q, cause, debug.Stack())
			a = q.Fail(dns.RcodeServerFailure, nil)
		}
	}()
	return h.Serve(q)
}

func (g *Guard) enter() bool {
	if g.waiting.Add(1) > int64(g.MaxWaiting) {
		g.leave()
		return false
	}
	return true
}

func (g *Guard) leave() { g.waiting.Add(-1) }
