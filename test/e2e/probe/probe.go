// Package probe counts the queries that a client loses. It asks at a steady rate whatever comes back, and never twice.
package probe

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// Patience is how long an answer may take. musl, the quickest of the stub resolvers, asks again after 2.5 s.
const Patience = 2 * time.Second

// longLivedSockets is enough for each of several replicas, or of a server's sockets, to get some.
const longLivedSockets = 8

// Plan says what to ask. Half of the queries go out on a new UDP socket each, and half on sockets that stay open.
type Plan struct {
	Server  string   // HOST:PORT. In a pod, the default is what resolv.conf says.
	Rate    int      // Queries a second, of both halves together.
	Targets []Target // Asked in turn.
}

// Target is a name, and the one address that it has.
type Target struct {
	// Name is fully qualified. A "*" in it is replaced by a number that never repeats, so that no cache can answer.
	Name    string
	Address netip.Addr
}

// Report is the outcome of a Plan.
type Report struct{ Fresh, LongLived Count }

// Count is how the queries on one kind of socket fared.
type Count struct {
	Sent, Lost, Wrong int
	Slowest           time.Duration // Of the right answers.
	Outage            time.Duration // The longest time from a query that failed to the next one that did not.
	FirstFailure      string
}

// Failed counts the queries that got no answer, or a wrong one.
func (c Count) Failed() int { return c.Lost + c.Wrong }

func (c Count) String() string {
	text := fmt.Sprintf("%d sent, %d lost, %d wrong, slowest %s", c.Sent, c.Lost, c.Wrong, c.Slowest.Round(time.Millisecond))
	if c.Failed() > 0 {
		text += fmt.Sprintf(", outage %s, first %s", c.Outage.Round(time.Millisecond), c.FirstFailure)
	}
	return text
}

var errWrong = errors.New("wrong answer")

// query is one question and its fate.
type query struct {
	message *dns.Msg
	want    netip.Addr
	sent    time.Time
	took    time.Duration
	err     error
}

// Run asks until stop is closed, and then waits for the queries that are on their way.
func Run(plan Plan, stop <-chan struct{}) (Report, error) {
	if plan.Rate <= 0 || len(plan.Targets) == 0 {
		return Report{}, errors.New("a plan needs a rate and a target")
	}
	var sockets [longLivedSockets]*sharedSocket
	for i := range sockets {
		conn, err := net.Dial("udp", plan.Server)
		if err != nil {
			return Report{}, err
		}
		defer conn.Close()
		sockets[i] = share(conn)
	}
	var (
		fresh, longLived []*query
		asking           sync.WaitGroup
		began            = time.Now()
		interval         = 2 * time.Second / time.Duration(plan.Rate)
	)
	for turn := 0; ; turn++ {
		select {
		case <-stop:
			asking.Wait()
			ended := began.Add(time.Duration(turn) * interval)
			return Report{count(fresh, ended), count(longLived, ended)}, nil
		case <-time.After(time.Until(began.Add(time.Duration(turn) * interval))):
		}
		target := plan.Targets[turn%len(plan.Targets)]
		a, b := target.query(turn, fmt.Sprint(began.UnixNano(), "-a")), target.query(turn, fmt.Sprint(began.UnixNano(), "-b"))
		fresh, longLived = append(fresh, a), append(longLived, b)
		asking.Go(func() { a.settle(exchange(plan.Server, a.message)) })
		// Each socket gets every target, however many there are.
		asking.Go(func() { b.settle(sockets[turn/len(plan.Targets)%len(sockets)].exchange(b.message)) })
	}
}

func (t Target) query(turn int, series string) *query {
	message := new(dns.Msg).SetQuestion(strings.Replace(t.Name, "*", fmt.Sprint("n", turn, "-", series), 1), dns.TypeA)
	message.Id = uint16(turn)
	return &query{message: message, want: t.Address, sent: time.Now()}
}

func (q *query) settle(reply *dns.Msg, err error) {
	q.took = time.Since(q.sent)
	isWanted := func(record dns.RR) bool {
		a, ok := record.(*dns.A)
		return ok && a.A.Equal(q.want.AsSlice())
	}
	if err == nil && (!slices.Equal(reply.Question, q.message.Question) || !slices.ContainsFunc(reply.Answer, isWanted)) {
		err = fmt.Errorf("%w: %s %v", errWrong, dns.RcodeToString[reply.Rcode], reply.Answer)
	}
	if err != nil {
		q.err = fmt.Errorf("%s at %s: %w", q.message.Question[0].Name, q.sent.UTC().Format("15:04:05.000"), err)
	}
	q.message = nil
}

func count(queries []*query, ended time.Time) Count {
	c := Count{Sent: len(queries)}
	var failingSince time.Time
	for _, q := range queries {
		if q.err == nil {
			c.Slowest = max(c.Slowest, q.took)
			c.Outage = max(c.Outage, q.sent.Sub(cmp.Or(failingSince, q.sent)))
			failingSince = time.Time{}
			continue
		}
		if errors.Is(q.err, errWrong) {
			c.Wrong++
		} else {
			c.Lost++
		}
		c.FirstFailure, failingSince = cmp.Or(c.FirstFailure, q.err.Error()), cmp.Or(failingSince, q.sent)
	}
	c.Outage = max(c.Outage, ended.Sub(cmp.Or(failingSince, ended)))
	return c
}
