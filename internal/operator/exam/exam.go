// Package exam asks DNS replicas real questions, to learn whether they may serve.
package exam

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/keeldns/keeldns/internal/ask"
)

const (
	attempts = 3
	// outsideZone is reserved for such uses. Any upstream answers for a name under it, if only that there is none.
	outsideZone = "example.com."
	// mostZones and mostPeers bound an exam for a Corefile of many stub domains, and a cluster of many replicas.
	mostZones = 16
	mostPeers = 3
	// width is how many are asked at once.
	width = 16
)

// ErrSilent is in the error for a question that got no reply.
var ErrSilent = errors.New("no answer")

// Examiner knows the cluster's names.
type Examiner struct {
	// Domain is the cluster's, and API the address of the Service default/kubernetes.
	Domain string
	API    netip.Addr
	// Patience is how long each attempt waits.
	Patience time.Duration
}

// question is asked anew at each attempt.
type question struct {
	// about is for people. It stays the same from one attempt to the next, so that a status does too.
	about string
	name  func() string
	qtype uint16
	tcp   bool
	// fault says what is wrong with a reply, or is empty.
	fault func(*dns.Msg) string
}

// Cluster asks for the API server's name, over UDP and TCP.
func (e Examiner) Cluster(ctx context.Context, replica netip.AddrPort) error {
	name := "kubernetes.default.svc." + e.Domain
	q := question{about: name, name: func() string { return name }, qtype: ask.TypeOf(e.API), fault: func(reply *dns.Msg) string {
		if addresses := ask.AddressesIn(reply); len(addresses) > 0 && !slices.Contains(addresses, e.API) {
			return "an address other than " + e.API.String()
		}
		return lacksAddress(reply)
	}}
	if err := e.put(ctx, q, replica); err != nil {
		return err
	}
	q.tcp, q.about = true, name+" over TCP"
	return e.put(ctx, q, replica)
}

// Verdict is how a new replica did.
type Verdict struct {
	// Failure is the first question that it failed, and that is its own fault.
	Failure error
	// Shared is the first that the serving replicas fail too, as when the upstreams are down.
	Shared error
}

// Trial holds a new replica to the cluster's name, and to all that its serving peers answer of these: an outside name, a
// name in each forwarded zone, and the given names.
func (e Examiner) Trial(ctx context.Context, replica netip.AddrPort, peers []netip.AddrPort, zones, names []string) (v Verdict) {
	if v.Failure = e.Cluster(ctx, replica); v.Failure != nil {
		return v
	}
	var questions []question
	for _, zone := range slices.Concat([]string{outsideZone}, zones[:min(len(zones), mostZones)]) {
		questions = append(questions, unseenName(zone, e.API))
	}
	for _, name := range names {
		questions = append(questions, question{about: name, name: func() string { return name }, qtype: ask.TypeOf(e.API), fault: lacksAddress})
	}
	for _, one := range Each(questions, func(q question) Verdict { return e.compare(ctx, q, replica, peers[:min(len(peers), mostPeers)]) }) {
		v = Verdict{cmp.Or(v.Failure, one.Failure), cmp.Or(v.Shared, one.Shared)}
	}
	return v
}

func (e Examiner) compare(ctx context.Context, q question, replica netip.AddrPort, peers []netip.AddrPort) Verdict {
	err := e.put(ctx, q, replica)
	if err == nil || slices.Contains(Each(peers, func(peer netip.AddrPort) error { return e.put(ctx, q, peer) }), nil) {
		return Verdict{Failure: err}
	}
	return Verdict{Shared: err}
}

// unseenName is in no cache, so that a peer cannot hide an outage.
func unseenName(zone string, api netip.Addr) question {
	return question{
		about: "a name under " + strings.TrimSuffix(zone, "."),
		name:  func() string { return "keeldns-" + strings.ToLower(rand.Text()[:12]) + "." + zone },
		qtype: ask.TypeOf(api),
		fault: func(reply *dns.Msg) string {
			if reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError {
				return ""
			}
			return dns.RcodeToString[reply.Rcode]
		},
	}
}

func lacksAddress(reply *dns.Msg) string {
	switch {
	case reply.Rcode != dns.RcodeSuccess:
		return dns.RcodeToString[reply.Rcode]
	case len(ask.AddressesIn(reply)) == 0 && !reply.Truncated:
		return "no address"
	}
	return ""
}

// put asks again only if there was no reply.
func (e Examiner) put(ctx context.Context, q question, replica netip.AddrPort) error {
	server := ask.UDP(replica)
	if q.tcp {
		server = ask.TCP(replica)
	}
	for range attempts {
		attempt, cancel := context.WithTimeout(ctx, e.Patience)
		reply, err := server.Ask(attempt, q.name(), q.qtype)
		cancel()
		if err != nil {
			continue
		}
		if fault := q.fault(reply); fault != "" {
			return fmt.Errorf("gives %s for %s", fault, q.about)
		}
		return nil
	}
	return fmt.Errorf("gives %w for %s", ErrSilent, q.about)
}

// Each calls f for several items at a time, and gives the results in order.
func Each[T, R any](items []T, f func(T) R) []R {
	results := make([]R, len(items))
	var group errgroup.Group
	group.SetLimit(width)
	for i, item := range items {
		group.Go(func() error { results[i] = f(item); return nil })
	}
	_ = group.Wait() // None fails.
	return results
}
