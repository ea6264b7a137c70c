package replies

import (
	"fmt"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/traffic"
	"github.com/keeldns/keeldns/internal/wire"
)

// Forecast says how a query is served when it comes again.
type Forecast struct {
	Tier traffic.Tier `json:"tier"`
	// Seconds is how long one reply is replayed, or zero for as long as its data stays the same.
	Seconds int `json:"seconds,omitempty"`
	// Obstacle says what keeps it from a faster tier of this server, if anything.
	Obstacle string `json:"obstacle,omitempty"`
	// Rule is the line of the Corefile that the Obstacle speaks of, if any.
	Rule pipeline.Rule `json:"rule,omitzero"`
}

// Explained is what became of a traced query.
type Explained struct {
	// Reply is empty if the query would be dropped.
	Reply []byte
	Forecast
}

// Explain takes a query through the pipeline and waits for its reply, which is neither kept nor counted.
func (e *Engine) Explain(s *Service, packet []byte, client pipeline.Client, trace *pipeline.Trace) (Explained, error) {
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	j := &job{engine: e, service: s}
	j.trip = pipeline.Trip{Router: s.Router, Client: client, Guard: &e.guard, Trace: trace}
	if err := j.trip.Request.Parse(packet); err != nil {
		return Explained{}, err
	}
	j.key = appendKey(nil, s, &j.trip.Request, &client)
	j.exchange = pipeline.Exchange{Client: client, Request: j.trip.Request, Arrived: clock.Now()}
	done := make(chan struct{})
	j.trip.Task = task.New(j.run, func() { close(done) })
	defer j.trip.Task.Close()
	if !j.trip.Task.Start(nil) {
		<-done
	}
	if j.answer.Drop {
		return Explained{Forecast: Forecast{Tier: traffic.Pipeline, Obstacle: "there is no reply to keep"}}, nil
	}
	packer := wire.NewPacker()
	defer packer.Release()
	reply := j.pack(packer)
	j.exchange.Reply = reply.AppendTo(nil, &j.trip.Request, 0)
	return Explained{j.exchange.Reply, j.forecast(reply, trace)}, nil
}

func (j *job) forecast(reply wire.Reply, trace *pipeline.Trace) Forecast {
	q, a := j.query, j.answer
	slow := func(rule pipeline.Rule, obstacle string) Forecast {
		return Forecast{Tier: traffic.Pipeline, Obstacle: obstacle, Rule: rule}
	}
	switch {
	case q.Reuse.Personal(pipeline.Mark{}):
		return slow(trace.Personal, "makes each reply for its own client")
	case a.Err != nil:
		return slow(pipeline.Rule{}, "a failure is never replayed")
	case trace.Kept > 0: // The next answer is the cache's.
	case trace.Onward.Name != "" && !a.Repeatable:
		return slow(pipeline.Rule{}, "no cache gives the upstream's answer again as it is")
	case !keepable(j.key, q, a):
		return slow(pipeline.Rule{}, "the reply may differ from one query to the next")
	}
	f := Forecast{Tier: traffic.ReplyTable, Seconds: int(trace.Kept / time.Second)}
	if end := q.Reuse.End(); end != clock.Never && f.Seconds == 0 {
		f.Seconds = int((end.Sub(q.Now) + time.Second - 1) / time.Second)
	}
	if j.engine.Mirror == nil {
		return f
	}
	switch draft := newEntry(j.key, reply, q, a); unmirrored(&draft.Value, &j.trip.Client) {
	case overStream:
		f.Obstacle = "it answers only over UDP"
	case conditional:
		f.Obstacle, f.Rule = "treats clients differently", trace.Conditional
	case rotating:
		f.Obstacle = "the addresses take turns"
	case witnessed:
		f.Obstacle, f.Rule = "must see each query", trace.Witness
	case mirrorable:
		if j.engine.Mirror.Fits(Replay{draft}, &j.exchange) {
			f.Tier = traffic.Kernel
		} else {
			f.Obstacle = fmt.Sprintf("a reply of %d bytes with these terms does not fit its records", len(j.exchange.Reply))
		}
	}
	return f
}
