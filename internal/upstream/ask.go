package upstream

import (
	"net/netip"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
)

// ownGrace is longer than most look-ups on the internet take. See fair.Gate.
const ownGrace = 200 * time.Millisecond

// Waker is told, once, when an Ask has ended. It is called with no lock held.
type Waker interface{ Wake() }

// Ask is one client's wait for a reply.
type Ask struct {
	// Query is a whole message, whose ID does not matter. The Group owns it from now on.
	Query  []byte
	TCP    bool
	Client netip.Addr
	// Deadline, if not zero, ends the wait early.
	Deadline clock.Instant
	// Impatient ends the wait as soon as every server is known to be down.
	Impatient bool
	// WantLocal fills in Outcome.Local, which costs a system call.
	WantLocal bool
	Waker     Waker

	// Outcome is valid once the Waker has been told.
	Outcome

	group              *Group
	inGroup, inProcess fair.Place[Ask]
	flight             *flight
	next               *Ask // In its flight, and then among the finished.
	ended, mustBeWoken bool
}

// Outcome is how an Ask ended.
type Outcome struct {
	// Reply has the question that was asked, if it has any. It is shared with other askers, and nil if Err is not.
	Reply []byte
	Err   error
	// The rest describes the last try, if there was one.
	Remote, Local netip.AddrPort
	Protocol      Protocol
	Took          time.Duration
}

// Start begins an Ask. If it returns true the caller must wait for the Waker; otherwise the Ask has ended already.
// Either way, call Leave afterwards.
func (g *Group) Start(a *Ask, now clock.Instant) (wait bool) {
	a.group = g
	if !admit(&g.gate, &a.inGroup, a, now) || !admit(&g.network.gate, &a.inProcess, a, now) {
		a.refuse()
	}
	g.mu.Lock()
	defer g.unlock()
	if !a.ended {
		g.board(a, clock.Now())
	}
	a.mustBeWoken = !a.ended
	return a.mustBeWoken
}

// Leave gives up the Ask's place among the waiting queries.
func (a *Ask) Leave() {
	a.group.gate.Leave(&a.inGroup)
	a.group.network.gate.Leave(&a.inProcess)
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
	defer g.unlock()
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
	a.Outcome, a.ended, a.flight, a.next = outcome, true, nil, nil
	if a.mustBeWoken {
		a.next, a.group.finished = a.group.finished, a
	}
}
