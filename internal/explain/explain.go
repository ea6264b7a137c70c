// Package explain follows one look-up from a pod's search path to its answer, and tells the story.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
	"github.com/keeldns/keeldns/internal/traffic"
	"github.com/keeldns/keeldns/internal/wire"
)

// Outcome is a response code's name, or one of those below.
type Outcome string

// The outcomes that a resolver tells apart, and Forwarded, for a query that was stopped on its way to an upstream.
const (
	Found     Outcome = "NOERROR"
	NoName    Outcome = "NXDOMAIN"
	NoData    Outcome = "NODATA"
	Failed    Outcome = "SERVFAIL"
	Dropped   Outcome = traffic.Dropped
	Forwarded Outcome = "FORWARDED"
)

// endsSearch is true for an answer, and for what may turn out to be one.
func (o Outcome) endsSearch() bool { return o == Found || o == Forwarded }

// triesNextDomain is false for an Outcome after which only the name as it was written is left to ask for.
func (o Outcome) triesNextDomain() bool { return o == NoName || o == NoData || o == Failed }

// Result is the story of a Lookup.
type Result struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Client Client `json:"client"`
	// Outcome and Records are what the application gets.
	Outcome Outcome  `json:"outcome"`
	Records []Record `json:"records"`
	Hints   []string `json:"hints,omitempty"`
	Tries   []Try    `json:"tries"`
}

// Try is one query of the search.
type Try struct {
	Name    string   `json:"name"`
	Outcome Outcome  `json:"outcome"`
	Records []Record `json:"records,omitempty"`
	// Cause is the Outcome's, in a few words.
	Cause string `json:"cause"`
	// Truncated says that the reply did not fit a datagram, so that the query was repeated over TCP.
	Truncated bool `json:"truncated,omitempty"`
	// Hops has one server, or a node agent and then a central replica.
	Hops  []Hop `json:"hops"`
	hints []string
}

func (t Try) hinted() bool { return len(t.hints) > 0 }

// Hop is a query's way through one server.
type Hop struct {
	Server    string           `json:"server,omitempty"`
	Steps     []pipeline.Step  `json:"steps"`
	Upstreams []netip.AddrPort `json:"upstreams,omitempty"`
	// UpstreamHosts are those that the Corefile gives by name.
	UpstreamHosts []string `json:"upstreamHosts,omitempty"`
	// Served is missing where it depends on an upstream that was not asked.
	Served *replies.Forecast `json:"served,omitempty"`
}

// Record is a record of an answer section.
type Record struct {
	Name string `json:"name"`
	TTL  uint32 `json:"ttl"`
	Type string `json:"type"`
	Data string `json:"data"`
}

// Station is a server that can explain.
type Station struct {
	// Name is empty for a Corefile that no server runs.
	Name string
	inspect.Explainer
	To   netip.Addr
	Port uint16
}

// Route is the servers that a pod's query passes.
type Route struct {
	Entry Station
	// Central, if it has an Explainer, gets what Entry forwards to an upstream for which IsCentral is true.
	Central   Station
	IsCentral func(netip.AddrPort) bool
	// Relay is the address from which Entry asks.
	Relay netip.Addr
}

// clientPort stands for the one that a resolver would draw.
const clientPort = 49152

// Explain walks the search path as glibc does.
func (r Route) Explain(ctx context.Context, l Lookup) (*Result, error) {
	if err := r.complete(ctx, &l.Client); err != nil {
		return nil, err
	}
	result := &Result{Name: l.Name, Type: dns.Type(l.Type).String(), Client: l.Client, Records: []Record{}}
	searching := true
	for _, name := range l.Client.candidates(l.Name) {
		asWritten := name == dns.Fqdn(l.Name)
		if !searching && !asWritten {
			continue
		}
		try, err := r.try(ctx, l, name)
		if err != nil {
			return nil, err
		}
		result.Tries = append(result.Tries, try)
		if try.Outcome.endsSearch() {
			break
		}
		searching = asWritten || try.Outcome.triesNextDomain()
	}
	result.conclude()
	return result, nil
}

// complete gives the client the search path that the kubelet would.
func (r Route) complete(ctx context.Context, c *Client) error {
	var domain string
	var hostSearch []string
	for _, s := range []Station{r.Central, r.Entry} { // The node's own search path counts over another's.
		if s.Explainer == nil {
			continue
		}
		about, err := s.About(ctx)
		if err != nil {
			return err
		}
		domain, hostSearch = cmp.Or(about.ClusterDomain, domain), about.HostSearch
	}
	c.addKubeletSearch(cmp.Or(domain, defaultDomain), hostSearch)
	return nil
}

func (r Route) try(ctx context.Context, l Lookup, name string) (Try, error) {
	try, transport := Try{Name: name}, l.Transport
	for {
		way, err := r.ask(ctx, l, &try, transport)
		reply := new(dns.Msg)
		if err == nil && len(way.Reply) > 0 {
			err = reply.Unpack(way.Reply)
		}
		switch {
		case err != nil:
			return try, fmt.Errorf("explaining %s: %w", name, err)
		case way.Unasked:
			try.Outcome = Forwarded
		case len(way.Reply) == 0:
			try.Outcome = Dropped
		case reply.Truncated && transport == pipeline.UDP:
			try, transport = Try{Name: name, Truncated: true}, pipeline.TCP
			continue
		default:
			try.Outcome, try.Records = outcomeOf(reply), recordsOf(reply)
		}
		return try, nil
	}
}

// ask adds the Hops to a Try, and returns the Way through the first.
func (r Route) ask(ctx context.Context, l Lookup, try *Try, transport pipeline.Transport) (inspect.Way, error) {
	first := inspect.Question{From: netip.AddrPortFrom(l.Client.Address, clientPort), Transport: transport, NoUpstream: l.NoUpstream}
	if r.Central.Explainer == nil {
		way, err := r.Entry.ask(ctx, first, try.Name, l.Type)
		try.add(r.Entry, way)
		return way, err
	}
	// The central replica is seen first, before the agent's own query can change what it has cached.
	first.NoUpstream = true
	way, err := r.Entry.ask(ctx, first, try.Name, l.Type)
	var behind *inspect.Way
	if err == nil && slices.ContainsFunc(way.Onward.Upstreams, r.IsCentral) {
		relayed := inspect.Question{From: netip.AddrPortFrom(r.Relay, clientPort), Transport: pipeline.TCP, NoUpstream: l.NoUpstream}
		behind = new(inspect.Way)
		*behind, err = r.Central.ask(ctx, relayed, way.Onward.Name, way.Onward.Type)
	}
	if first.NoUpstream = false; err == nil && way.Unasked && (!l.NoUpstream || behind != nil && !behind.Unasked) {
		way, err = r.Entry.ask(ctx, first, try.Name, l.Type)
	}
	if try.add(r.Entry, way); behind != nil {
		try.add(r.Central, *behind)
		if was, now := rcodeOf(way), rcodeOf(*behind); was != now && was != "" && now != "" {
			try.hints = append(try.hints, fmt.Sprintf("The node's agent says %s for %s, and the central replica %s.", was, try.Name, now))
		}
	}
	return way, err
}

func (s Station) ask(ctx context.Context, q inspect.Question, name string, qtype uint16) (way inspect.Way, err error) {
	if q.Packet, err = new(dns.Msg).SetQuestion(name, qtype).Pack(); err != nil {
		return way, err
	}
	q.To, q.Port = s.To, s.Port
	return s.Explain(ctx, q)
}

func (t *Try) add(s Station, way inspect.Way) {
	hop := Hop{Server: s.Name, Steps: way.Steps, Upstreams: way.Onward.Upstreams, UpstreamHosts: way.Onward.Hosts}
	if !way.Unasked {
		hop.Served = &way.Forecast
	}
	t.Hops, t.Cause, t.hints = append(t.Hops, hop), way.Cause, append(t.hints, way.Hints...)
}

func rcodeOf(way inspect.Way) string {
	if way.Unasked || len(way.Reply) < wire.HeaderSize {
		return ""
	}
	return wire.RcodeName(wire.Rcode(way.Reply))
}

func outcomeOf(reply *dns.Msg) Outcome {
	if reply.Rcode == dns.RcodeSuccess && len(reply.Answer) == 0 {
		return NoData
	}
	return Outcome(wire.RcodeName(reply.Rcode))
}

func recordsOf(reply *dns.Msg) (records []Record) {
	for _, rr := range reply.Answer {
		h := rr.Header()
		records = append(records, Record{h.Name, h.Ttl, dns.Type(h.Rrtype).String(), strings.TrimPrefix(rr.String(), h.String())})
	}
	return records
}

// conclude sets what follows from the Tries.
func (r *Result) conclude() {
	decisive := r.decisive()
	r.Outcome, r.Records = decisive.Outcome, append(r.Records, decisive.Records...)
	for _, try := range r.Tries {
		for _, hint := range try.hints {
			if (r.Outcome != Found || try.Outcome == Found) && !slices.Contains(r.Hints, hint) {
				r.Hints = append(r.Hints, hint)
			}
		}
	}
}

// decisive is the Try that the Outcome goes by. Of several with that Outcome, one with a hint is the likeliest to have
// been meant.
func (r *Result) decisive() *Try {
	outcome := r.finalOutcome()
	for _, counts := range []func(Try) bool{Try.hinted, r.asWritten} {
		if i := slices.IndexFunc(r.Tries, func(t Try) bool { return t.Outcome == outcome && counts(t) }); i >= 0 {
			return &r.Tries[i]
		}
	}
	return &r.Tries[r.indexOf(outcome)]
}

// finalOutcome is what glibc reports. If the search ran out, the name as it was written counts if it came first.
// Otherwise a name that exists counts over a failure, and that over the last Try.
func (r *Result) finalOutcome() Outcome {
	switch first, last := r.Tries[0], r.Tries[len(r.Tries)-1]; {
	case last.Outcome.endsSearch():
		return last.Outcome
	case r.asWritten(first):
		return first.Outcome
	case r.indexOf(NoData) >= 0:
		return NoData
	case r.indexOf(Failed) >= 0:
		return Failed
	default:
		return last.Outcome
	}
}

func (r *Result) asWritten(t Try) bool { return t.Name == dns.Fqdn(r.Name) }

// indexOf finds the first Try with an Outcome, or gives -1.
func (r *Result) indexOf(o Outcome) int {
	return slices.IndexFunc(r.Tries, func(t Try) bool { return t.Outcome == o })
}
