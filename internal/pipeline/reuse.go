package pipeline

import (
	"slices"
	"time"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/wire"
)

// Reuse gathers the terms on which an answer may be given again. Every stage that reads data which can change adds
// to it, whether it then answers or passes the query on.
type Reuse struct {
	terms     Terms
	until     clock.Instant
	observers []Observer
	retained  int
	personal  int // How often something of this one query went into the answer.
	once      int // How many of its parts were not Repeatable.
}

// Condition says whether an answer holds for a client. It runs on every replay, so it must be quick, must not
// allocate if it can help it, and must not refer to the Query.
type Condition func(*Client) bool

// DependOn ends reuse when the signal next fires. Call it before reading the data that the signal stands for.
func (r *Reuse) DependOn(signal *change.Signal) { r.depend(signal.Watch()) }

func (r *Reuse) depend(d change.Dependency) { r.terms.dependencies = append(r.terms.dependencies, d) }

// While limits reuse to the clients for which the condition holds.
func (r *Reuse) While(c Condition) { r.terms.conditions = append(r.terms.conditions, c) }

// Until ends replays at the given moment.
func (r *Reuse) Until(end clock.Instant) { r.until = min(r.until, end) }

// Retain says that an Observer keeps so many bytes alive, which the reply table is then charged for.
func (r *Reuse) Retain(bytes int) { r.retained += bytes }

// Retained is the sum of what was given to Retain.
func (r *Reuse) Retained() int { return r.retained }

// Inherit adds the terms of a stored answer.
func (r *Reuse) Inherit(t *Terms) {
	r.terms.dependencies = append(r.terms.dependencies, t.dependencies...)
	r.terms.conditions = append(r.terms.conditions, t.conditions...)
}

// Mark is a point in the gathering of terms. The zero Mark is the start.
type Mark struct{ dependencies, conditions, personal, once int }

// Mark returns the present point.
func (r *Reuse) Mark() Mark {
	return Mark{len(r.terms.dependencies), len(r.terms.conditions), r.personal, r.once}
}

// Personal reports whether anything since the mark was meant for this one query only.
func (r *Reuse) Personal(since Mark) bool { return r.personal > since.personal }

// Repeatable reports whether an answer that was made since the mark may be replayed.
func (r *Reuse) Repeatable(since Mark, a *Answer) bool {
	return a.Repeatable && a.Err == nil && a.Stream == nil && r.once == since.once && !r.Personal(since)
}

// Terms returns a copy of the terms gathered since the mark. It keeps the dependencies in room if they fit.
func (r *Reuse) Terms(since Mark, room []change.Dependency) (t Terms) {
	if dependencies := r.terms.dependencies[since.dependencies:]; len(dependencies) > 0 {
		t.dependencies = slices.Compact(append(room[:0], dependencies...))
	}
	if conditions := r.terms.conditions[since.conditions:]; len(conditions) > 0 {
		t.conditions = slices.Clone(conditions)
	}
	return t
}

// End is the moment at which replays must end.
func (r *Reuse) End() clock.Instant { return r.until }

// Observers is who must hear of each reply. It is valid as long as the Query is.
func (r *Reuse) Observers() []Observer { return r.observers }

func (r *Reuse) reset() {
	clear(r.terms.dependencies)
	clear(r.terms.conditions)
	clear(r.observers)
	*r = Reuse{terms: Terms{r.terms.dependencies[:0], r.terms.conditions[:0]}, until: clock.Never, observers: r.observers[:0]}
}

// Terms is what a stored answer depends on.
type Terms struct {
	dependencies []change.Dependency
	conditions   []Condition
}

// Current reports whether the data behind the answer is unchanged.
func (t *Terms) Current() bool {
	for _, d := range t.dependencies {
		if !d.Holds() {
			return false
		}
	}
	return true
}

// Admit reports whether the answer holds for the client.
func (t *Terms) Admit(c *Client) bool {
	for _, condition := range t.conditions {
		if !condition(c) {
			return false
		}
	}
	return true
}

// Dependencies is the data behind the answer. The caller must not change it.
func (t *Terms) Dependencies() []change.Dependency { return t.dependencies }

// Conditional reports whether the answer holds for some clients only.
func (t *Terms) Conditional() bool { return len(t.conditions) > 0 }

// Size is roughly the memory that t refers to.
func (t *Terms) Size() int { return 16*cap(t.dependencies) + 128*cap(t.conditions) }

// Exchange is a query and the reply that was sent for it.
type Exchange struct {
	Client  Client
	Request wire.Query
	Reply   []byte // Empty if the query was dropped; the first message of a Stream.
	Arrived clock.Instant
	Took    time.Duration
	// Replayed says that the reply came from the reply table.
	Replayed bool
	// Times is 1, except for a Tally.
	Times uint64
	// Shard differs between cores, for metrics.
	Shard uint
}

// Observer hears of replies. It runs on the listener's time, so it must not block, should not allocate, and must not
// keep the Exchange or refer to the Query.
type Observer interface {
	Observe(e *Exchange)
}

// Tally is an Observer that only counts. It need not see each client, and can hear of many replays at once, later.
type Tally interface {
	Observer
	CountsOnly()
}
