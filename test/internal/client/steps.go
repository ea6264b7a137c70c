package client

import (
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/reply"
)

// What is printed under a reply that a resolver would not take.
const (
	Mismatch = "ID or question differs from the query's"
	TooLarge = "larger than the client allows"
)

const (
	queryTimeout  = 7 * time.Second // Longer than a forwarder goes on trying.
	packetTimeout = 300 * time.Millisecond
)

// Query carries out `query TYPE NAME [option...]`.
func (c Client) Query(args []string) ([]string, error) {
	r, err := c.parse(args)
	if err != nil {
		return nil, err
	}
	m, problems := c.ask(r)
	return r.describe(m, problems), nil
}

func (r *request) describe(m *dns.Msg, problems []string) []string {
	switch {
	case m == nil:
		return problems
	case r.count:
		return append(reply.Count(m), problems...)
	default:
		return append(reply.Describe(m), problems...)
	}
}

// ask gives the reply, or nil, and lines that say what was wrong with it.
func (c Client) ask(r *request) (*dns.Msg, []string) {
	conn, err := send(c.Dial, r.route, r.tls, r.packet, queryTimeout)
	if err != nil {
		return nil, []string{reply.None}
	}
	defer conn.Close()
	return r.read(conn)
}

func (r *request) read(conn *dns.Conn) (*dns.Msg, []string) {
	wire, err := receive(conn)
	if err != nil {
		return nil, []string{reply.None}
	}
	m := new(dns.Msg)
	if err := m.Unpack(wire); err != nil {
		return nil, []string{"malformed: " + err.Error()}
	}
	return m, r.faults(m, len(wire))
}

// Packet carries out `packet HEX`.
func (c Client) Packet(args []string) ([]string, error) {
	packet, err := hex.DecodeString(args[0])
	if err != nil {
		return nil, err
	}
	if wire, err := Exchange(c.Dial, Route{Network: "udp", Port: 53}, packet, packetTimeout); err == nil && len(wire) >= 12 {
		return []string{dns.RcodeToString[int(wire[3]&15)]}, nil
	}
	return []string{reply.None}, nil
}

// First carries out `first TYPE NAME [option...]`: it asks many times, and prints how often each record came first.
func (c Client) First(args []string) ([]string, error) {
	// With so many, shares of 5%, a third, a half and 90% all lie seven standard deviations inside their words' ranges.
	const queries = 600
	r, err := c.parse(args)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for range queries {
		m, problems := c.ask(r)
		if len(problems) > 0 {
			return problems, nil
		}
		i := slices.IndexFunc(m.Answer, func(rr dns.RR) bool { return rr.Header().Rrtype == r.msg.Question[0].Qtype })
		if i < 0 {
			return reply.Describe(m), nil
		}
		counts[m.Answer[i].String()[len(m.Answer[i].Header().String()):]]++
	}
	var lines []string
	for data, count := range counts {
		lines = append(lines, data+" "+share(float64(count)/queries))
	}
	slices.Sort(lines)
	return lines, nil
}

func share(fraction float64) string {
	switch {
	case fraction == 1:
		return "always"
	case fraction >= 0.65:
		return "mostly"
	case fraction >= 0.19:
		return "often"
	default:
		return "rarely"
	}
}

// Transfer carries out `transfer AXFR|IXFR ZONE [option...]` over TCP. It prints the first and last records in their
// places and the others sorted, however they were spread over messages.
func (c Client) Transfer(args []string) ([]string, error) {
	r, err := c.parse(append(slices.Clone(args), "tcp"))
	if err != nil {
		return nil, err
	}
	var (
		head     string
		records  []string
		problems = []string{reply.None}
	)
	if conn, err := send(c.Dial, r.route, r.tls, r.packet, queryTimeout); err == nil {
		defer conn.Close()
		head, records, problems = r.readTransfer(conn)
	}
	if head == "" {
		return problems, nil
	}
	if len(records) > 2 {
		slices.Sort(records[1 : len(records)-1])
	}
	if r.count {
		records = []string{fmt.Sprint(len(records), " answers")}
	}
	return slices.Concat([]string{head}, records, problems), nil
}

func (r *request) readTransfer(conn *dns.Conn) (head string, records, problems []string) {
	for {
		m, problems := r.read(conn)
		if m == nil {
			return head, records, problems
		}
		head = reply.Head(m)
		for _, rr := range m.Answer {
			records = append(records, "an "+reply.Record(rr))
		}
		if len(problems) > 0 || len(m.Answer) == 0 || r.endsTransfer(m.Answer[len(m.Answer)-1], len(records)) {
			return head, records, problems
		}
	}
}

// endsTransfer tells whether the n-th record is the closing SOA, or the lone one that says that an IXFR's client is
// up to date (RFC 1995, section 2).
func (r *request) endsTransfer(rr dns.RR, n int) bool {
	soa, ok := rr.(*dns.SOA)
	return ok && (n > 1 || len(r.msg.Ns) > 0 && r.msg.Ns[0].(*dns.SOA).Serial >= soa.Serial)
}
