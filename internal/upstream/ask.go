package upstream

import (
	"net/netip"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
	"github.com/keeldns/keeldns/internal/task"
)

// ownGrace is longer than most look-ups on the internet take. See fair.Gate.
const ownGrace = 200 * time.Millisecond

// keptBytes bounds the buffers of what is kept for reuse.
const keptBytes = 1024

// Ask is one client's wait for a reply.
type Ask struct {
	// Query is a whole message, whose ID does not matter.
	Query  []byte
	TCP    bool
	Client netip.Addr
	// Deadline, if not zero, ends the wait early.
	Deadline clock.Instant
	// Impatient ends the wait as soon as every server is known to be down.
	Impatient bool
	// WantLocal fills in Outcome.Local, which costs a system call.
	WantLocal bool
	// Aside leaves the round_robin turn to the next Ask, for one that only looks.
	Aside bool
	// Waker is the Task that asks. It is woken with no lock held.
	Waker *task.Task

	// Outcome is valid once the Ask has ended.
	Outcome

	group              *Group
	inGroup, inProcess fair.Place[Ask]
	flight             *flight
	next               *Ask // In its flight, and then among the finished.
	ended, mustBeWoken bool
}

// Outcome is how an Ask ended.
type Outcome struct {
	// Reply has the question that was asked, if it has any. It must not be changed, and is empty if there is an Err.
	Reply []byte
	Err   error
	// The rest describes the last try, if there was one.
	Remote, Local netip.AddrPort
	Protocol      Protocol
	Took          time.Duration
}

var spareAsks = sync.Pool{New: func() any { return new(Ask) }}

// NewAsk returns an empty Ask, whose Query may have room to append to.
func NewAsk() *Ask { return spareAsks.Get().(*Ask) }

// Start begins an Ask. If it returns true the caller must wait to be woken; otherwise the Ask has ended already.
// Either way, call Release afterwards.
func (g *Group) Start(a *Ask, now clock.Instant) (wait bool) {
	a.group = g
	if !admit(&g.gate, &a.inGroup, a, now) || !admit(&g.network.gate, &a.inProcess, a, now) {
		a.refuse()
	}
	g.mu.Lock()
	defer g.unlock(a.Waker.Turn())
	if !a.ended {
		g.board(a, clock.Now())
	}
	a.mustBeWoken = !a.ended
	return a.mustBeWoken
}

// Release gives up the Ask and its place among the waiting queries.
func (a *Ask) Release() {
	inGroup, inProcess := a.group.gate.Leave(&a.inGroup), a.group.network.gate.Leave(&a.inProcess)
	// If it has lost a place, whoever took that may still be about to tell it.
	if inGroup && inProcess && cap(a.Query)+cap(a.Reply) <= keptBytes {
		*a = Ask{Query: a.Query[:0], Outcome: Outcome{Reply: a.Reply[:0]}}
		spareAsks.Put(a)
	}
}

func admit(gate *fair.Gate[Ask], place *fair.Place[Ask], a *Ask, now clock.Instant) bool {
	loser := gate.Enter(place, a, a.Client, now)
	if loser != nil && loser != a {
		loser.refuse()
	}
	return loser != a
}

// refuse ends an Ask that has lost its place.
func (a *Ask) refuse() {
	g := a.group
	g.mu.Lock()
	defer g.unlock(nil)
	if a.ended {
		return
	}
	g.network.rejected.Inc()
	if a.flight == nil {
		a.end(Outcome{Err: ErrFull})
	} else {
		a.flight.releaseIf(ErrFull, func(other *Ask) bool { return other == a })
	}
}

func (a *Ask) end(outcome Outcome) {
	if len(outcome.Reply) <= keptBytes { // A larger one has been copied once, for all its askers.
		outcome.Reply = append(a.Reply[:0], outcome.Reply...)
	}
	a.Outcome, a.ended, a.flight, a.next = outcome, true, nil, nil
	if a.mustBeWoken {
		a.next, a.group.finished = a.group.finished, a
	}
}
