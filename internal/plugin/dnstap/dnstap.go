// Package dnstap streams a record of each query and reply to collectors, in the format of dnstap.info.
package dnstap

import (
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/placeholder"
	"github.com/keeldns/keeldns/internal/plugin"
)

// tap is a stage that turns exchanges into messages for one outlet.
type tap struct {
	next              pipeline.Handler
	outlet            *outlet
	full              bool
	identity, version string
	// The extra texts differ only in their metadata, of which a reply has more. They are nil for none.
	queryExtra, replyExtra *placeholder.Format
}

func (t *tap) Serve(q *pipeline.Query) *pipeline.Answer {
	if q.Internal() { // Observers hear of the client's reply, so a look-up would have it recorded twice.
		return t.next.Serve(q)
	}
	queryExtra := t.extra(q)
	a := t.next.Serve(q)
	q.Observe(t.with(queryExtra, t.extra(q)))
	return a
}

// extra returns the extra text with the metadata that the query has by now.
func (t *tap) extra(q *pipeline.Query) *placeholder.Format {
	if t.queryExtra == nil {
		return nil
	}
	return t.queryExtra.Bind(q)
}

// with returns the tap, or a copy if its extra texts are other ones.
func (t *tap) with(queryExtra, replyExtra *placeholder.Format) *tap {
	if queryExtra == t.queryExtra && replyExtra == t.replyExtra {
		return t
	}
	bound := *t
	bound.queryExtra, bound.replyExtra = queryExtra, replyExtra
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
		extra := t.extra(q)
		t.with(extra, extra).record(message{kind: forwarderQuery, asker: u.Local, upstream: u.Remote, transport: u.Transport}, &e)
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
	t.encode(w, &m, e.Request.Packet, t.queryExtra)
	if len(e.Reply) > 0 {
		w.exchange.Reply, m.answered = e.Reply, now
		m.kind++
		count++
		t.encode(w, &m, e.Reply, t.replyExtra)
	}
	w.exchange = pipeline.Exchange{}
	for _, q := range queues {
		q.put(w.frames, count)
	}
}

func (t *tap) encode(w *workspace, m *message, packet []byte, extra *placeholder.Format) {
	if w.extra = w.extra[:0]; extra != nil {
		w.extra = extra.Append(w.extra, &w.exchange)
	}
	if t.full {
		m.packet = packet
	}
	w.frames = appendFrame(w.frames, t.identity, t.version, w.extra, m)
}
