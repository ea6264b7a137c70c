// Package fair shares a bounded number of places among clients, so that one client cannot take them from the rest.
package fair

import (
	"container/heap"
	"net/netip"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/queue"
)

// Gate hands out places. When they are all taken, the client that would hold the most loses its oldest; in a tie the
// newcomer loses.
type Gate[T any] struct {
	Places int
	// PerClient, if not zero, is the most that one client may hold even while there is room.
	PerClient int
	// Grace is how long a place is safe from its own client's newcomers. Without it, a client that always asks too
	// much would push out each of its queries just before the answer came.
	Grace time.Duration

	mu    sync.Mutex
	taken int
	// Sorting places by client costs more than all the rest, so it waits until a loser has to be found.
	unsorted client[T]
	clients  map[netip.Addr]*client[T]
	ranking  ranking[T]
}

// Place is one holder's place in one Gate.
type Place[T any] struct {
	owner   *T
	address netip.Addr
	client  *client[T] // Nil while not in the Gate.
	since   clock.Instant
	queue.Links[Place[T]]
}

type client[T any] struct {
	queue.Queue[Place[T], *Place[T]]
	rank int
}

// Enter asks for a place, and returns the owner that has to go without one: nil, another, or this one.
func (g *Gate[T]) Enter(p *Place[T], owner *T, address netip.Addr, now clock.Instant) (loser *T) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.taken >= g.Places || g.PerClient > 0 {
		g.sort()
		if victim, refuse := g.makeRoom(g.clients[address], now); refuse {
			return owner
		} else if victim != nil {
			loser = victim.owner
			g.remove(victim)
		}
	}
	*p, g.taken = Place[T]{owner: owner, address: address, since: now}, g.taken+1
	g.unsorted.push(p)
	return loser
}

func (g *Gate[T]) sort() {
	for p := g.unsorted.Oldest(); p != nil; p = g.unsorted.Oldest() {
		c := g.clients[p.address]
		if c == nil {
			if c = new(client[T]); g.clients == nil {
				g.clients = map[netip.Addr]*client[T]{}
			}
			g.clients[p.address] = c
			heap.Push(&g.ranking, c)
		}
		g.unsorted.unlink(p)
		c.push(p)
		heap.Fix(&g.ranking, c.rank)
	}
}

// makeRoom decides who loses to a newcomer of client c, which is nil if it holds nothing.
func (g *Gate[T]) makeRoom(c *client[T], now clock.Instant) (victim *Place[T], refuse bool) {
	held := 0
	if c != nil {
		held = c.Len()
	}
	atOwnLimit := g.PerClient > 0 && held >= g.PerClient
	switch {
	case !atOwnLimit && g.taken < g.Places:
		return nil, false
	case g.taken == 0:
		return nil, true
	case atOwnLimit || held == g.ranking[0].Len():
		return c.Oldest(), now.Sub(c.Oldest().since) < g.Grace
	}
	return g.ranking[0].Oldest(), held+1 == g.ranking[0].Len()
}

// Leave gives a place back, and reports whether it was still held.
func (g *Gate[T]) Leave(p *Place[T]) (held bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if held = p.client != nil; held {
		g.remove(p)
	}
	return held
}

// Taken is the number of places that are held.
func (g *Gate[T]) Taken() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.taken
}

func (g *Gate[T]) remove(p *Place[T]) {
	c := p.client
	c.unlink(p)
	switch g.taken--; {
	case c == &g.unsorted:
	case c.Len() > 0:
		heap.Fix(&g.ranking, c.rank)
	default:
		heap.Remove(&g.ranking, c.rank)
		delete(g.clients, p.address)
	}
}

func (c *client[T]) push(p *Place[T]) {
	c.Push(p)
	p.client = c
}

func (c *client[T]) unlink(p *Place[T]) {
	c.Remove(p)
	p.client = nil
}

// ranking is a heap with the client that holds the most on top.
type ranking[T any] []*client[T]

func (r ranking[T]) Len() int           { return len(r) }
func (r ranking[T]) Less(i, j int) bool { return r[i].Len() > r[j].Len() }

func (r ranking[T]) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].rank, r[j].rank = i, j
}

func (r *ranking[T]) Push(c any) {
	c.(*client[T]).rank = len(*r)
	*r = append(*r, c.(*client[T]))
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	(*r)[last], *r = nil, (*r)[:last]
	return nil
}
