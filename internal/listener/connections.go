package listener

import (
	"container/list"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
	"github.com/keeldns/keeldns/internal/metrics"
)

// maxPerClient is far more than a resolver needs, and leaves room for a node whose pods share its address.
const maxPerClient = 512

// Connections bounds the TCP and TLS clients of a process, and the replies that they have yet to read.
type Connections struct {
	gate                     fair.Gate[connection]
	maxBacklog               int
	displaced, slow, invalid *metrics.Counter

	mu      sync.Mutex
	backlog int
	behind  list.List // Of connections with a backlog, in the order in which they got it.
}

// NewConnections allows so many connections, and so many bytes of replies waiting for them.
func NewConnections(limit, backlog int, registry *metrics.Registry) *Connections {
	cut := registry.Counters("keeldns_tcp_connections_cut_total", "Connections that the server closed to protect itself.", "reason")
	cs := &Connections{maxBacklog: backlog, displaced: cut.With("too_many"), slow: cut.With("slow_reader"), invalid: cut.With("query_too_large")}
	cs.gate.Places, cs.gate.PerClient = limit, maxPerClient
	registry.Replace(prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "keeldns_tcp_connections", Help: "Open TCP and TLS connections of clients."},
		func() float64 { return float64(cs.gate.Taken()) }))
	return cs
}

func (cs *Connections) admit(c *connection) bool {
	loser := cs.gate.Enter(&c.place, c, c.client.Remote.Addr(), clock.Now())
	if loser != nil {
		loser.cut(cs.displaced)
	}
	return loser != c
}

// owe changes a connection's backlog. While all of them together are too much, the one that has been behind for
// longest is cut.
func (cs *Connections) owe(c *connection, bytes int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.writtenOff {
		return
	}
	c.owed, cs.backlog = c.owed+bytes, cs.backlog+bytes
	if c.owed > 0 && c.behind == nil {
		c.behind = cs.behind.PushBack(c)
	} else if c.owed == 0 && c.behind != nil {
		cs.behind.Remove(c.behind)
		c.behind = nil
	}
	for cs.backlog > cs.maxBacklog {
		slowest := cs.behind.Remove(cs.behind.Front()).(*connection)
		slowest.writtenOff, cs.backlog = true, cs.backlog-slowest.owed
		slowest.cut(cs.slow)
	}
}
