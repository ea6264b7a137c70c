// Package dnstap streams a record of each query and reply to collectors, in the format of dnstap.info.
package dnstap

import (
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/placeholder"
	"github.com/keeldns/keeldns/internal/plugin"
)

type stage struct {
	next pipeline.Handler
	taps []*tap
}

func (s *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	a := s.next.Serve(q)
	if !q.Internal() { // Observers hear of the client's reply, so a look-up would have it recorded twice.
		for _, t := range s.taps {
			q.Observe(t.bind(q))
		}
	}
	return a
}

// tap turns exchanges into messages for one outlet.
type tap struct {
	outlet            *outlet
	full              bool
	identity, version string
	extra             *placeholder.Format // Nil for none.
}

// bind returns the tap with the query's metadata filled in.
func (t *tap) bind(q *pipeline.Query) *tap {
	if t.extra == nil {
		return t
	}
	extra := t.extra.Bind(q)
	if extra == t.extra {
		return t
	}
	bound := *t
	bound.extra = extra
	return &bound
}

// Observe records a client's query and its reply.
func (t *tap) Observe(e *pipeline.Exchange) {
	t.record(message{kind: clientQuery, asker: e.Client.Remote, transport: e.Client.Transport}, e)
}

// forwarded records a query to an upstream, and its reply.
func (t *tap) forwarded(q *pipeline.Query, u *plugin.UpstreamExchange) {
	e := pipeline.Exchange{Client: *q.Peer(), Reply: u.Reply, Took: u.Took}
	if e.Request.Parse(u.Query) == nil {
		t.bind(q).record(message{kind: forwarderQuery, asker: u.Local, upstream: u.Remote, transport: u.Transport}, &e)
	}
}

// workspace is what it takes to encode an exchange without allocating.
type workspace struct {
	frames, extra []byte
	exchange      pipeline.Exchange
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (t *tap) record(m message, e *pipeline.Exchange) {
	queues := *t.outlet.queues.Load()
	if len(queues) == 0 {
		return
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	now, count := time.Now(), 1
	w.frames, w.exchange = w.frames[:0], *e
	w.exchange.Reply, m.asked = nil, now.Add(-e.Took)
	t.encode(w, &m, e.Request.Packet)
	if len(e.Reply) > 0 {
		w.exchange.Reply, m.answered = e.Reply, now
		m.kind++
		count++
		t.encode(w, &m, e.Reply)
	}
	w.exchange = pipeline.Exchange{}
	for _, q := range queues {
		q.put(w.frames, count)
	}
}

func (t *tap) encode(w *workspace, m *message, packet []byte) {
	if w.extra = w.extra[:0]; t.extra != nil {
		w.extra = t.extra.Append(w.extra, &w.exchange)
	}
	if t.full {
		m.packet = packet
	}
	w.frames = appendFrame(w.frames, t.identity, t.version, w.extra, m)
}
