// Package pipeline is the one place where queries get their answers: a chain of Handlers for each server block.
//
// Handlers run on the listener's time and must not block; one that has to wait does so through its Query. While it
// works, a Query gathers the terms on which its answer may be given again without the pipeline (see Reuse).
package pipeline

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/wire"
)

// Handler is one stage of a pipeline. It answers a query, or asks the next stage and may change what comes back.
// It never returns nil, and keeps neither the Query nor the Answer.
type Handler interface {
	Serve(q *Query) *Answer
}

// HandlerFunc makes a function a Handler.
type HandlerFunc func(q *Query) *Answer

// Serve calls f.
func (f HandlerFunc) Serve(q *Query) *Answer { return f(q) }

// Query is a question on its way down a pipeline. A stage may change the exported fields for the stages after it,
// and puts them back before it returns. The exception is UDPSize, whose last value also bounds the reply.
type Query struct {
	Name        string // In canonical form: lower case, with the final dot.
	Type, Class uint16

	RecursionDesired  bool
	CheckingDisabled  bool
	AuthenticatedData bool

	EDNS    bool
	DO      bool
	UDPSize uint16
	Options []dns.EDNS0

	// Now is when the query came, plus the time that it has waited since.
	Now clock.Instant
	// Deadline, if not zero, is when nobody wants the answer any more.
	Deadline clock.Instant
	// HasFallback says that an earlier stage holds an older answer, so a dead upstream is not worth waiting for.
	HasFallback bool

	// Site is the server block and zone that the query was routed to.
	Site *Site
	// Reuse is shared with the look-ups that the query causes.
	Reuse *Reuse

	trip     *Trip
	trace    *Trace
	asked    string // Name, before any stage changed it.
	depth    int
	metadata map[string]string
}

// The limits on look-ups stop CNAME loops, and fans of them.
const (
	maxDepth   = 12
	maxLookups = 128
)

var (
	// ErrUnanswered is why a query fails that has passed every stage.
	ErrUnanswered = errors.New("no next plugin found")
	// ErrTooManyLookups is why a look-up fails that is nested too deep, or is one of too many.
	ErrTooManyLookups = errors.New("too many look-ups for one query: is there a CNAME loop?")
)

// Client returns who asked. The answer then counts as made for this one query: it is neither replayed nor cached.
// See Reuse.While for answers that hold for a group of clients.
func (q *Query) Client() Client {
	q.Reuse.personal++
	return q.trip.Client
}

// Peer returns who asked, for accounting and for conditions. It must not shape the answer in any other way.
func (q *Query) Peer() *Client { return &q.trip.Client }

// Source is the address to charge for what the query costs.
func (q *Query) Source() netip.Addr { return q.trip.Client.Remote.Addr() }

// Transport is how the query came. Replies are kept apart by transport, so the answer may depend on it.
func (q *Query) Transport() Transport { return q.trip.Client.Transport }

// IPv6 reports the client's address family. Replies are kept apart by family, so the answer may depend on it.
func (q *Query) IPv6() bool { return q.trip.Client.Remote.Addr().Is6() }

// Asked is the name that the query had when it was routed.
func (q *Query) Asked() string { return q.asked }

// Internal reports whether the query is the server's own: a look-up for another query, or background work.
func (q *Query) Internal() bool { return q.depth > 0 }

// Opcode is dns.OpcodeQuery or dns.OpcodeNotify.
func (q *Query) Opcode() int { return q.trip.Request.Opcode() }

// Request returns the packet that the client sent. As with Client, the answer is then neither replayed nor cached.
func (q *Query) Request() *wire.Query {
	q.Reuse.personal++
	return &q.trip.Request
}

// Message returns the client's message with the flags, question and options as they are now. See Request.
func (q *Query) Message() *dns.Msg {
	m := new(dns.Msg)
	_ = m.Unpack(q.Request().Packet) // All but the options that we ignore was checked on arrival.
	m.RecursionDesired, m.CheckingDisabled, m.AuthenticatedData = q.RecursionDesired, q.CheckingDisabled, q.AuthenticatedData
	m.Question = []dns.Question{{Name: q.Name, Qtype: q.Type, Qclass: q.Class}}
	m.Extra = slices.DeleteFunc(m.Extra, func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeOPT })
	if q.EDNS {
		m.SetEdns0(q.UDPSize, q.DO).IsEdns0().Option = q.Options
	}
	return m
}

// WantsInternet reports whether records of class IN answer the query.
func (q *Query) WantsInternet() bool { return q.Class == dns.ClassINET || q.Class == dns.ClassANY }

// Lookup asks the whole server another question, as when following a CNAME. See Ask.
func (q *Query) Lookup(name string, qtype uint16) *Answer {
	return q.Ask(q.trip.Router, name, qtype)
}

// Ask puts another question, with a name in canonical form, to a Handler. Whatever limits the reuse of that answer
// now limits the reuse of q's, so its records can be built into any other Answer.
func (q *Query) Ask(h Handler, name string, qtype uint16) *Answer {
	if q.trip.lookups++; q.depth >= maxDepth || q.trip.lookups > maxLookups {
		q.Reuse.once++
		return q.Fail(dns.RcodeServerFailure, ErrTooManyLookups)
	}
	sub := *q
	sub.Name, sub.Type, sub.depth = name, qtype, q.depth+1
	var a *Answer
	if q.trace == nil {
		a = h.Serve(&sub)
	} else {
		q.trace.noteTerms(q.Reuse)
		q.trace.note(fmt.Sprintf("looks up %s %s", name, dns.Type(qtype)))
		a = q.trace.lookUp(&sub, h)
	}
	q.Now = sub.Now
	q.HoldTTLs(a)
	if !a.Repeatable {
		q.Reuse.once++
	}
	return a
}

// HoldTTLs must be called before changing the TTLs of an Answer from a later stage, or adding records to it.
// If they were counting down, the result is then reused only until they next would have.
func (q *Query) HoldTTLs(a *Answer) {
	if a.AgesFrom != 0 {
		q.Reuse.Until(a.AgesFrom.Add(time.Second))
		a.AgesFrom = 0
	}
}

// Count raises a counter when the reply is sent, and again each time that it is replayed.
func (q *Query) Count(c *metrics.Counter) { q.Observe((*counting)(c)) }

// Observe tells o when the reply is sent, and again each time that it is replayed.
func (q *Query) Observe(o Observer) { q.Reuse.observers = append(q.Reuse.observers, o) }

// Forwarded tells whoever watches the server's traffic of an exchange with an upstream.
func (q *Query) Forwarded(f Forwarding) { q.trip.Forwarding = f }

// Forwarding is how a query fared at an upstream.
type Forwarding struct {
	To   netip.AddrPort
	Took time.Duration
	// Failed says that there was no reply, or SERVFAIL or REFUSED.
	OverUDP, Failed bool
}

type counting metrics.Counter

func (c *counting) Observe(e *Exchange) { (*metrics.Counter)(c).Add(e.Shard, e.Times) }

func (*counting) CountsOnly() {}
