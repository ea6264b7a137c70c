package pipeline

import (
	"iter"
	"net/netip"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/wire"
)

// Answer is what a stage says to a Query. It owns its records: earlier stages and the packer change them freely, so
// a stage that keeps records hands out copies.
type Answer struct {
	// Msg holds the flags, the response code and the records. Its ID and question are unused, and Extra has no OPT.
	dns.Msg
	// Options go to a client that uses EDNS.
	Options []dns.EDNS0

	// Plugin names the directive that made the answer.
	Plugin string
	// Err says why no proper answer could be made.
	Err error
	// Drop sends no reply at all.
	Drop bool
	// Stream, if set, gives the answer section in place of Msg, over as many messages as it takes. It is run on a
	// goroutine of its own, after the pipeline has returned, and only for clients on TCP or TLS.
	Stream iter.Seq[dns.RR]

	// Repeatable promises that the same query gets the same answer while the terms in the Query's Reuse hold.
	Repeatable bool
	// AgesFrom, if not zero, says that all TTLs drop by one at each full second after it. Whoever sets it also
	// calls Reuse.Until, for when they run out.
	AgesFrom clock.Instant
	// Rotate names addresses in the answer section that take turns from one reply to the next.
	Rotate wire.Span
}

// Answer returns an empty NOERROR answer that may not be replayed.
func (q *Query) Answer(plugin string) *Answer {
	a := &q.trip.first
	if q.trip.firstUsed {
		a = new(Answer)
	}
	*a, q.trip.firstUsed = Answer{Plugin: plugin}, true
	a.Response, a.RecursionDesired, a.CheckingDisabled = true, q.RecursionDesired, q.CheckingDisabled
	return a
}

// Authoritative returns an empty, authoritative and Repeatable answer, as for data that the server holds itself.
func (q *Query) Authoritative(plugin string, rcode int) *Answer {
	a := q.Answer(plugin)
	a.Rcode, a.Authoritative, a.Repeatable = rcode, true, true
	return a
}

// Fail returns an answer with only a response code. The error, which may be nil, is for the errors directive.
func (q *Query) Fail(rcode int, err error) *Answer {
	a := q.Answer("")
	a.Rcode, a.Err = rcode, err
	return a
}

// Refuse returns a Repeatable REFUSED.
func (q *Query) Refuse() *Answer {
	a := q.Fail(dns.RcodeRefused, nil)
	a.Repeatable = true
	return a
}

// Records ranges over the records of all three sections.
func (a *Answer) Records() iter.Seq[dns.RR] {
	return func(yield func(dns.RR) bool) {
		for _, section := range [...][]dns.RR{a.Answer, a.Ns, a.Extra} {
			for _, rr := range section {
				if !yield(rr) {
					return
				}
			}
		}
	}
}

// Kind is what sort of answer an Answer is, in the words of the log/type metadata.
type Kind string

// The kinds.
const (
	Positive    Kind = "NOERROR"
	NoName      Kind = "NXDOMAIN"
	NoData      Kind = "NODATA"
	Referral    Kind = "DELEGATION"
	ServerError Kind = "SERVERERROR"
	OtherError  Kind = "OTHERERROR"
)

// Kind classifies the answer.
func (a *Answer) Kind() Kind {
	switch a.Rcode {
	case dns.RcodeSuccess:
	case dns.RcodeNameError:
		if len(a.Answer) > 0 { // A dangling CNAME, which CoreDNS neither caches nor logs as a denial.
			return OtherError
		}
		return NoName
	case dns.RcodeServerFailure, dns.RcodeNotImplemented:
		return ServerError
	default:
		return OtherError
	}
	switch {
	case len(a.Answer) > 0:
		return Positive
	case HasType(a.Ns, dns.TypeSOA):
		return NoData
	case HasType(a.Ns, dns.TypeNS):
		return Referral
	}
	return Positive
}

// HasType reports whether any of the records has the given type.
func HasType(records []dns.RR, rrtype uint16) bool {
	for _, rr := range records {
		if rr.Header().Rrtype == rrtype {
			return true
		}
	}
	return false
}

// Header returns the header of a record of class IN.
func Header(name string, rrtype uint16, ttl uint32) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: rrtype, Class: dns.ClassINET, Ttl: ttl}
}

// AddressType is the type of the record that holds an address.
func AddressType(address netip.Addr) uint16 {
	if address.Is4() {
		return dns.TypeA
	}
	return dns.TypeAAAA
}

// AddressRecord returns an A or AAAA record.
func AddressRecord(name string, ttl uint32, address netip.Addr) dns.RR {
	if address.Is4() {
		return &dns.A{Hdr: Header(name, dns.TypeA, ttl), A: address.AsSlice()}
	}
	return &dns.AAAA{Hdr: Header(name, dns.TypeAAAA, ttl), AAAA: address.AsSlice()}
}

// AddressOf returns the address in an A or AAAA record.
func AddressOf(rr dns.RR) (address netip.Addr, ok bool) {
	switch rr := rr.(type) {
	case *dns.A:
		return netip.AddrFromSlice(rr.A.To4())
	case *dns.AAAA:
		return netip.AddrFromSlice(rr.AAAA)
	}
	return address, false
}
