//go:build linux

package load

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

const headerSize = 12

// Question is a query together with what its reply must hold.
type Question struct {
	wire  []byte
	end   int // Of the question section.
	rcode byte
	data  []byte // Nil where no answer is expected.

	records            int // In the answer section, where that matters.
	truncated, ignored bool
}

// Answered is a question whose reply must have an answer, and hold data, such as an address, after the question section.
func Answered(name string, qtype uint16, data []byte) Question {
	wire := make([]byte, headerSize+len(name)+1, headerSize+len(name)+5)
	wire[2], wire[5] = 1, 1 // Recursion desired, one question.
	wire = wire[:must.Get(dns.PackDomainName(name, wire, headerSize, nil, false))]
	wire = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(wire, qtype), dns.ClassINET)
	return Question{wire: wire, end: len(wire), data: data}
}

// Address is a question for a name's IPv4 address.
func Address(name string, ip net.IP) Question { return Answered(name, dns.TypeA, ip) }

// Empty is a question whose reply must have the response code and no answer.
func Empty(name string, qtype uint16, rcode byte) Question {
	q := Answered(name, qtype, nil)
	q.rcode = rcode
	return q
}

// WithEDNS adds the OPT record that Go's resolver sends.
func (q Question) WithEDNS() Question {
	q.wire = append(slices.Clone(q.wire), 0, 0, 41, 1232>>8, 1232&255, 0, 0, 0, 0, 0, 0)
	q.wire[11] = 1
	return q
}

// WithRecords wants exactly so many records in the answer section.
func (q Question) WithRecords(count int) Question {
	q.records = count
	return q
}

// Truncated wants the reply to say that it is not whole.
func (q Question) Truncated() Question {
	q.truncated = true
	return q
}

// Ignored wants no reply at all. Only Load.UDP can ask such a question.
func (q Question) Ignored() Question {
	q.ignored = true
	return q
}

// Echoed is the question for a server that only sends it back.
func (q Question) Echoed() Question { return Question{wire: q.wire, end: q.end} }

// Damaged is the query with three bytes changed, and perhaps cut short.
func (q Question) Damaged() Question {
	wire := slices.Clone(q.wire)
	for range 3 {
		wire[rand.IntN(len(wire))] = byte(rand.Uint32())
	}
	return Question{wire: wire[:min(len(wire), headerSize+rand.IntN(2*len(wire)))], end: headerSize}
}

// Resolves asks once over UDP, and tells whether the right reply came in time.
func (q Question) Resolves(timeout time.Duration) bool {
	reply, err := client.Exchange(sandbox.Dial, client.Route{Network: "udp", Port: 53}, q.wire, timeout)
	return err == nil && q.answeredBy(reply)
}

func (q Question) answeredBy(reply []byte) bool {
	return len(reply) >= q.end && reply[2]&0x80 != 0 && reply[3]&15 == q.rcode &&
		bytes.Equal(reply[headerSize:q.end], q.wire[headerSize:q.end]) &&
		(reply[7] > 0) == (q.data != nil) && bytes.Contains(reply[q.end:], q.data) &&
		(q.records == 0 || q.records == int(binary.BigEndian.Uint16(reply[6:]))) && (!q.truncated || reply[2]&2 != 0)
}

// appendFramed appends the query as TCP carries it.
func (q Question) appendFramed(stream []byte, id int) []byte {
	stream = binary.BigEndian.AppendUint16(stream, uint16(len(q.wire)))
	return append(binary.BigEndian.AppendUint16(stream, uint16(id)), q.wire[2:]...)
}

// Stream gives the i-th question of a load.
type Stream func(i int) Question

// Cycle asks the questions in turn, for ever.
func Cycle(questions ...Question) Stream {
	return func(i int) Question { return questions[i%len(questions)] }
}

// Prepared is a Cycle of the stream's first questions, made now so that they cost nothing later.
func (s Stream) Prepared(count int) Stream {
	questions := make([]Question, count)
	for i := range questions {
		questions[i] = s(i)
	}
	return Cycle(questions...)
}
