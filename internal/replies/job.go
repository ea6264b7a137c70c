package replies

import (
	"runtime/debug"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/traffic"
	"github.com/keeldns/keeldns/internal/wire"
)

const (
	// keptBuffer is the largest buffer that a job holds on to between queries.
	keptBuffer = 2048
	// streamChunk is the uncompressed size of the records in each message of a stream.
	streamChunk = 32 << 10
)

// job takes one query at a time through a pipeline. It owns all that it needs, since the query may outlive its batch.
type job struct {
	engine  *Engine
	service *Service
	from    *Responder
	trip    pipeline.Trip

	packet, key, reply []byte
	exchange           pipeline.Exchange
	query              *pipeline.Query
	answer             *pipeline.Answer
}

func (j *job) load(s *Service, packet []byte, client *pipeline.Client, now clock.Instant, r *Responder) {
	j.service, j.from = s, r
	s.waiting.Add(1)
	r.jobs.Add(1)
	j.packet, j.key = append(j.packet[:0], packet...), append(j.key[:0], r.key...)
	j.trip.Router, j.trip.Client = s.Router, *client
	_ = j.trip.Request.Parse(j.packet) // The Responder has checked it.
	j.exchange = pipeline.Exchange{Client: *client, Request: j.trip.Request, Arrived: now, Times: 1, Shard: r.shard}
}

func (j *job) run() { j.query, j.answer = j.trip.Run(j.exchange.Arrived) }

func (j *job) unload() {
	j.service.waiting.Add(-1)
	j.from.jobs.Done()
	j.trip.Clear()
	j.service, j.from, j.query, j.answer, j.exchange = nil, nil, nil, nil, pipeline.Exchange{}
	if cap(j.packet)+cap(j.key)+cap(j.reply) > keptBuffer {
		j.packet, j.key, j.reply = nil, nil, nil
	}
}

// deliver ends a job whose reply goes to the Sink.
func (j *job) deliver() {
	if j.answer.Stream != nil && j.trip.Client.Transport != pipeline.UDP {
		j.from.sink.Stream(j.stream)
		return
	}
	if j.reply = j.appendReply(j.reply[:0]); len(j.reply) > 0 {
		j.from.sink.Send(j.reply, &j.trip.Client, j.trip.Task.Turn())
	}
	j.release()
}

func (j *job) release() {
	j.unload()
	j.engine.putJob(j)
}

// survive makes a panic outside the pipeline cost only the query at hand, as one inside does.
func (j *job) survive() {
	if cause := recover(); cause != nil {
		j.engine.panicked(j.query.Asked(), cause, debug.Stack())
	}
}

// appendReply packs the answer, keeps it for replays if it may, and tells the observers.
func (j *job) appendReply(dst []byte) (out []byte) {
	out = dst
	defer j.survive()
	var kept *entry
	if !j.answer.Drop {
		packer := wire.NewPacker()
		defer packer.Release()
		reply := j.pack(packer)
		kept = j.service.Table.keep(j.key, reply, &j.trip.Client, j.query, j.answer)
		out = reply.AppendTo(dst, &j.trip.Request, 0)
	}
	if j.observe(out[len(dst):]); kept != nil {
		j.engine.offer(kept, &j.exchange)
	}
	return out
}

func (j *job) pack(packer *wire.Packer) wire.Reply {
	j.answer.Opcode = j.trip.Request.Opcode()
	reply, err := packer.Reply(&j.trip.Request, &j.answer.Msg, j.trip.Layout(j.answer))
	if err != nil {
		j.engine.log.Errorf("Cannot pack the answer for %s: %v", j.query.Asked(), err)
		j.answer = j.query.Fail(dns.RcodeServerFailure, err)
		return j.pack(packer)
	}
	return reply
}

func (j *job) observe(reply []byte) {
	j.exchange.Reply, j.exchange.Took = reply, max(0, clock.Now().Sub(j.exchange.Arrived))
	for _, o := range j.query.Reuse.Observers() {
		o.Observe(&j.exchange)
	}
	if recorder := j.engine.Recorder.Load(); recorder != nil {
		recorder.Offer(&j.exchange, traffic.Pipeline, &j.trip.Forwarding)
	}
}

// stream yields the answer's records in as many messages as they take.
func (j *job) stream(yield func([]byte) bool) {
	defer j.release()
	defer j.survive()
	packer := wire.NewPacker()
	defer packer.Release()
	a, first := j.answer, true
	flush := func() bool {
		reply := j.pack(packer)
		j.reply = reply.AppendTo(j.reply[:0], &j.trip.Request, 0)
		if a.Answer = a.Answer[:0]; first {
			j.observe(j.reply)
			first = false
		}
		return yield(j.reply) && j.answer == a // Otherwise packing has failed.
	}
	size := 0
	for rr := range a.Stream {
		if size += dns.Len(rr); size > streamChunk && len(a.Answer) > 0 {
			if size = dns.Len(rr); !flush() {
				return
			}
		}
		a.Answer = append(a.Answer, rr)
	}
	flush()
}
