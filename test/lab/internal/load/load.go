//go:build linux

// Package load sends streams of queries from the sandbox's pod to its node, and checks every reply.
package load

import (
	"crypto/tls"
	"slices"
	"sync/atomic"
	"time"
)

// patience is as long as glibc waits before it asks again.
const patience = 5 * time.Second

// Load is a stream of queries: closed-loop with a window, or open-loop at a rate.
type Load struct {
	Next     Stream
	Duration time.Duration
	Limit    int          // Stop after so many queries, where not zero.
	Stop     *atomic.Bool // Stop once it is true, where not nil.
	Window   int
	Rate     int    // Queries a second.
	From     []byte // Last bytes of the pod addresses to send from; by default 4 to 253.
	V6       bool   // UDP sends from the pod's one IPv6 address instead.
	// TLS, where not nil, takes Pipelined and Dialing to port 853.
	TLS *tls.Config
}

// Hosts gives count consecutive values for Load.From.
func Hosts(first, count byte) (hosts []byte) {
	for i := range count {
		hosts = append(hosts, first+i)
	}
	return hosts
}

// AllHosts is the default of Load.From.
func AllHosts() []byte { return Hosts(4, 250) }

func (l Load) hosts() []byte {
	if l.From == nil {
		return AllHosts()
	}
	return l.From
}

// goesOn tells whether more is to be sent.
func (l Load) goesOn(elapsed time.Duration, sent int) bool {
	return elapsed < l.Duration && (l.Limit == 0 || sent < l.Limit) && (l.Stop == nil || !l.Stop.Load())
}

// Outcome is how a load fared.
type Outcome struct {
	Sent, Right, Wrong int
	Elapsed            time.Duration
	latencies          []time.Duration // Of right replies; sorted once the load has ended.
}

func (o *Outcome) count(right bool, latency time.Duration) {
	if right {
		o.Right++
		o.latencies = append(o.latencies, latency)
	} else {
		o.Wrong++
	}
}

// Lost counts the queries that got no reply.
func (o Outcome) Lost() int { return o.Sent - o.Right - o.Wrong }

// Failed counts wrong replies and missing ones.
func (o Outcome) Failed() int { return o.Sent - o.Right }

// Quantile gives a quantile of the wait for a right reply; that of 1 is the worst.
func (o Outcome) Quantile(q float64) time.Duration {
	if len(o.latencies) == 0 {
		return 0
	}
	return o.latencies[int(q*float64(len(o.latencies)-1))]
}

// SlowerThan counts the right replies that took at least so long.
func (o Outcome) SlowerThan(limit time.Duration) int {
	i, _ := slices.BinarySearch(o.latencies, limit)
	return len(o.latencies) - i
}

// Plus is the outcome of two loads that ran side by side.
func (o Outcome) Plus(other Outcome) Outcome {
	latencies := slices.Concat(o.latencies, other.latencies)
	slices.Sort(latencies)
	return Outcome{o.Sent + other.Sent, o.Right + other.Right, o.Wrong + other.Wrong, max(o.Elapsed, other.Elapsed), latencies}
}
