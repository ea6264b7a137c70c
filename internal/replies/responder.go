package replies

import (
	"encoding/binary"
	"errors"
	"iter"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/traffic"
	"github.com/keeldns/keeldns/internal/wire"
)

// Service is what one version of the Corefile serves at one address.
type Service struct {
	Router *pipeline.Router
	// Table may be shared by Services that differ in ID.
	Table *Table
	ID    uint16

	waiting atomic.Int64
}

// Waiting is the number of queries whose reply is still to come.
func (s *Service) Waiting() int { return int(s.waiting.Load()) }

// Sink takes the replies that Respond could not give at once. Its methods must not block.
type Sink interface {
	// Send delivers a reply, which it must not keep, by the end of the turn.
	Send(reply []byte, to *pipeline.Client, turn *task.Turn)
	// Stream delivers a reply of many messages, each valid until the next is taken. It must range over them, once.
	Stream(messages iter.Seq[[]byte])
}

// Responder answers packets for one goroutine.
type Responder struct {
	engine *Engine
	sink   Sink
	shard  uint
	key    []byte
	spare  *job
	turn   task.Turn
	jobs   sync.WaitGroup

	// Replays whose observers have yet to hear of them, and then one slot for the query at hand.
	exchanges []pipeline.Exchange
	replayed  []*entry
}

// NewResponder returns a Responder. Call Close at the end.
func (e *Engine) NewResponder(sink Sink) *Responder {
	return &Responder{engine: e, sink: sink, shard: uint(e.responders.Add(1))}
}

// Respond appends the reply to a packet, if there is one and it needs no waiting. Otherwise it goes to the Sink.
// Both the packet and the reply must stay as they are until Settle.
func (r *Responder) Respond(dst []byte, s *Service, packet []byte, client *pipeline.Client, now clock.Instant) (out []byte) {
	out = dst
	defer r.survive()
	if len(r.replayed) == len(r.exchanges) {
		r.exchanges = append(r.exchanges, pipeline.Exchange{Replayed: true, Times: 1, Shard: r.shard})
	}
	e := &r.exchanges[len(r.replayed)]
	if err := e.Request.Parse(packet); err != nil {
		return appendRefusal(dst, packet, err)
	}
	r.key = appendKey(r.key[:0], s, &e.Request, client)
	if hit := s.Table.find(r.key, client, now); hit != nil && !e.Request.Unusual {
		start := len(dst)
		dst = hit.Value.reply.AppendTo(dst, &e.Request, hit.Value.age(now))
		e.Client, e.Reply, e.Arrived = *client, dst[start:], now
		r.replayed = append(r.replayed, hit)
		return dst
	}
	return r.ask(dst, s, packet, client, now)
}

func (r *Responder) ask(dst []byte, s *Service, packet []byte, client *pipeline.Client, now clock.Instant) []byte {
	j := r.spare
	if j == nil {
		j = r.engine.takeJob()
	}
	j.load(s, packet, client, now, r)
	if r.spare = nil; !j.trip.Task.Start(&r.turn) {
		return dst
	}
	if j.answer.Stream != nil {
		j.deliver()
		return dst
	}
	r.spare = j
	dst = j.appendReply(dst)
	j.unload()
	return dst
}

// Settle sends what the queries since the last call have to ask of upstreams, and counts and logs their replays. It can
// come after sending those, so that clients need not wait.
func (r *Responder) Settle() {
	if r.turn.End(); len(r.replayed) == 0 {
		return
	}
	now := clock.Now()
	for i, hit := range r.replayed {
		e := &r.exchanges[i]
		e.Took = max(0, now.Sub(e.Arrived))
		r.tell(hit, e)
	}
	if recorder := r.engine.Recorder.Load(); recorder != nil {
		for i := range r.replayed {
			recorder.Offer(&r.exchanges[i], traffic.ReplyTable, nil)
		}
	}
	r.engine.Replays.Add(r.shard, uint64(len(r.replayed)))
	for i := range r.replayed {
		r.replayed[i], r.exchanges[i].Reply = nil, nil // The reply would keep the caller's buffer alive.
	}
	r.replayed = r.replayed[:0]
}

func (r *Responder) tell(hit *entry, e *pipeline.Exchange) {
	defer r.survive()
	for _, o := range hit.Value.observers {
		o.Observe(e)
	}
	r.engine.offer(hit, e)
}

// survive makes a panic in a condition or an observer cost only the replay at hand.
func (r *Responder) survive() {
	if cause := recover(); cause != nil {
		r.engine.panicked("a replayed name", cause, debug.Stack())
	}
}

// Rest gives back what the Responder holds between queries, for one that may be idle for long.
func (r *Responder) Rest() {
	if r.spare != nil {
		r.engine.putJob(r.spare)
		r.spare = nil
	}
}

// Close waits until the Sink has had all the replies that are still to come.
func (r *Responder) Close() {
	r.Rest()
	r.jobs.Wait()
}

func appendKey(dst []byte, s *Service, request *wire.Query, client *pipeline.Client) []byte {
	way := byte(client.Transport) << 1
	if client.Remote.Addr().Is6() {
		way |= 1
	}
	return request.AppendKey(append(binary.BigEndian.AppendUint16(dst, s.ID), way))
}

func appendRefusal(dst, packet []byte, err error) []byte {
	switch {
	case errors.Is(err, wire.ErrOpcode):
		return wire.AppendRefusal(dst, packet, dns.RcodeNotImplemented)
	case errors.Is(err, wire.ErrFormat):
		return wire.AppendRefusal(dst, packet, dns.RcodeFormatError)
	}
	return dst
}
