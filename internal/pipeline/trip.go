package pipeline

import (
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/task"
	"github.com/keeldns/keeldns/internal/wire"
)

// Trip is one packet's way through a pipeline. It can be used again once that has ended.
type Trip struct {
	Router  *Router
	Client  Client
	Request wire.Query
	// Task is what Run is called in.
	Task *task.Task
	// Guard keeps a panic, and too much waiting, from harming other queries.
	Guard *Guard
	// Trace, if not nil, records the way.
	Trace *Trace
	// Forwarding is the last of the Run, or zero.
	Forwarding Forwarding

	query   Query
	reuse   Reuse
	lookups int
	// Most queries make one Answer, which then costs no allocation.
	first     Answer
	firstUsed bool
}

// Run answers the Request. The Query tells how the answer may be reused.
func (t *Trip) Run(now clock.Instant) (*Query, *Answer) {
	request, flags, q := &t.Request, wire.Flags(t.Request.Packet), &t.query
	t.reuse.reset()
	t.lookups, t.firstUsed, t.Forwarding = 0, false, Forwarding{}
	*q = Query{
		Name: request.Name(), Type: request.Type, Class: request.Class,
		RecursionDesired: flags&wire.FlagRD != 0, CheckingDisabled: flags&wire.FlagCD != 0, AuthenticatedData: flags&wire.FlagAD != 0,
		EDNS: request.EDNS, DO: request.DO, UDPSize: request.UDPSize,
		Now: now, Reuse: &t.reuse, trip: t, trace: t.Trace,
	}
	q.asked = q.Name
	return q, t.Guard.serve(HandlerFunc(check), q)
}

// check decodes what wire.Query has only stepped over, and routes the query if that is sound.
func check(q *Query) *Answer {
	request := &q.trip.Request
	var err error
	if q.Options, err = request.Options(); err == nil && request.Unusual {
		q.Reuse.once++
		err = new(dns.Msg).Unpack(request.Packet)
	}
	switch {
	case err != nil:
		return q.Fail(dns.RcodeFormatError, nil)
	case request.Version != 0:
		return q.Fail(dns.RcodeBadVers, nil)
	}
	return q.trip.Router.Serve(q)
}

// Clear lets go of all that the last query referred to.
func (t *Trip) Clear() {
	t.Router, t.query, t.first = nil, Query{}, Answer{}
	t.reuse.reset()
}

// Layout says how to pack the answer that Run gave.
func (t *Trip) Layout(a *Answer) wire.Layout {
	request := &t.Request
	layout := wire.Layout{
		Name: t.query.asked, Limit: dns.MaxMsgSize, Ages: a.AgesFrom != 0, Rotate: a.Rotate,
		EDNS: request.EDNS, DO: request.DO, UDPSize: max(dns.MinMsgSize, min(request.UDPSize, t.query.UDPSize)), Options: a.Options,
	}
	if t.Client.Transport == UDP {
		layout.Limit = min(int(layout.UDPSize), maxDatagram)
	}
	return layout
}

// maxDatagram is the largest UDP payload over IPv4.
const maxDatagram = 65507

// Wait suspends the query until someone calls the Wake of its Waker, once. That may happen before Wait is called.
// The stage must bound how many queries wait, and for how long.
func (q *Query) Wait() {
	began := clock.Now()
	q.trip.Task.Wait()
	q.Now = q.Now.Add(clock.Now().Sub(began))
}

// Waker is what ends a Wait.
func (q *Query) Waker() *task.Task { return q.trip.Task }

// Await suspends the query until done is closed, for at most the given time, and reports whether it was closed.
// It gives up at once if too many queries are waiting already.
func (q *Query) Await(done <-chan struct{}, limit time.Duration) (closed bool) {
	guard, waker := q.trip.Guard, q.trip.Task
	if q.Deadline != 0 {
		limit = min(limit, q.Deadline.Sub(q.Now))
	}
	if limit > 0 && guard.enter() {
		go func() {
			defer guard.leave()
			timer := time.NewTimer(limit)
			select {
			case <-done:
			case <-timer.C:
			}
			timer.Stop()
			waker.Wake(nil)
		}()
		q.Wait()
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Background starts work on a copy of q that no client waits for. It reports false, and does nothing, if too many are
// running already, or q is Traced.
func (q *Query) Background(work func(q *Query)) bool {
	guard := q.trip.Guard
	if q.Traced() || !guard.enter() {
		return false
	}
	t := &Trip{Router: q.trip.Router, Client: q.trip.Client, Guard: guard, query: *q}
	_ = t.Request.Parse(slices.Clone(q.trip.Request.Packet)) // It was parsed before.
	t.reuse.reset()
	copied := &t.query
	copied.Options, copied.Reuse, copied.trip = slices.Clone(q.Options), &t.reuse, t
	copied.metadata, copied.Deadline, copied.depth = nil, 0, q.depth+1
	end := func() {
		t.Task.Close()
		guard.leave()
	}
	h := HandlerFunc(func(q *Query) *Answer {
		work(q)
		return nil
	})
	if t.Task = task.New(func() { guard.serve(h, copied) }, end); t.Task.Start(q.trip.Task.Turn()) {
		end()
	}
	return true
}
