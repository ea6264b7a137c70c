package listener

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/udp"
)

const (
	// maxLanes bounds the clients of one address that have a queue of their own, each with a thread.
	maxLanes = 4
	// laneLife ends a lane even while it is busy, since it holds a client that only met a pause of ours to one core.
	laneLife = 10 * time.Second
)

// way is a client, and the address that it asks at.
type way struct {
	client netip.Addr
	local  netip.AddrPort
}

func wayOf(d *udp.Datagram) way { return way{d.Remote.Addr(), d.Local} }

// lanes keeps a flood from filling the queue that other clients share, by giving its sender another.
type lanes struct {
	mu    sync.Mutex
	taken map[way]bool
}

func (l *lanes) take(w way) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken[w] || len(l.taken) >= maxLanes {
		return false
	}
	l.taken[w] = true
	return true
}

func (l *lanes) free(w way) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.taken, w)
}

// heavy returns the ways that have a lane's share of the datagrams.
func heavy(datagrams []udp.Datagram) (ways []way) {
	counts := make(map[way]int, len(datagrams))
	for i := range datagrams {
		w := wayOf(&datagrams[i])
		if counts[w]++; counts[w] == len(datagrams)/maxLanes {
			ways = append(ways, w)
		}
	}
	return ways
}

// relieve gives lanes to the clients that crowd a socket, going by a batch of its datagrams.
func (u *UDP) relieve(socket *udp.Socket, datagrams []udp.Datagram) {
	for _, w := range heavy(datagrams) {
		if u.stopping.Err() != nil || !u.lanes.take(w) {
			continue
		}
		lane, err := socket.Lane(w.client, w.local, receiveBuffers/maxLanes)
		if err != nil {
			u.log.Warningf("%s asks faster than it is answered, and cannot be given a queue of its own: %v", w.client, err)
			time.AfterFunc(laneLife, func() { u.lanes.free(w) })
			continue
		}
		u.log.Warningf("%s asks faster than it is answered, and has a queue of its own for %s", w.client, laneLife)
		life, end := context.WithTimeout(u.stopping, laneLife)
		u.readers.Go(func() {
			defer lane.Close()
			defer end()
			var reading sync.WaitGroup
			reading.Go(func() { u.read(lane, socket) })
			<-life.Done()
			lane.Stop()
			u.lanes.free(w) // Its last queries may wait for seconds yet.
			reading.Wait()
		})
	}
}
