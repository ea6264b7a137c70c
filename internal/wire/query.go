// Package wire reads queries and writes replies without allocating.
package wire

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// HeaderSize is the size of a message's fixed header.
const HeaderSize = 12

// Bits of the header's second word.
const (
	FlagQR = 1 << 15
	FlagAA = 1 << 10
	FlagTC = 1 << 9
	FlagRD = 1 << 8
	FlagRA = 1 << 7
	FlagAD = 1 << 5
	FlagCD = 1 << 4
)

const (
	maxName     = 255
	fixedFields = 10 // Of a record: type, class, TTL and data length.
	optSize     = 1 + fixedFields
	toQuestion  = 0xC000 | HeaderSize // A pointer to the name asked.
	flagDO      = 1 << 15
)

// Why Parse refuses a packet.
var (
	ErrNotQuery = errors.New("not a query")
	ErrOpcode   = errors.New("unsupported opcode")
	ErrFormat   = errors.New("malformed query")
)

var be = binary.BigEndian

// Flags returns the second word of a message's header.
func Flags(message []byte) uint16 { return be.Uint16(message[2:]) }

// Rcode returns the response code in a message's header.
func Rcode(message []byte) int { return int(message[3] & 15) }

// RcodeName is the name of a response code, or else its number.
func RcodeName(rcode int) string {
	if name, ok := dns.RcodeToString[rcode]; ok {
		return name
	}
	return strconv.Itoa(rcode)
}

// Query is a view of a query packet. It is valid as long as the packet is.
type Query struct {
	Packet      []byte
	Type, Class uint16
	EDNS, DO    bool
	Version     uint8
	UDPSize     uint16 // As the client wrote it; zero without EDNS.
	// Unusual marks a NOTIFY, or records besides OPT. Parse has only stepped over those, and AppendKey ignores them.
	Unusual bool

	questionEnd int
	options     []byte
}

// Parse makes q a view of packet.
func (q *Query) Parse(packet []byte) error {
	*q = Query{Packet: packet}
	if len(packet) < HeaderSize || Flags(packet)&FlagQR != 0 {
		return ErrNotQuery
	}
	if opcode := q.Opcode(); opcode == dns.OpcodeNotify {
		q.Unusual = true
	} else if opcode != dns.OpcodeQuery {
		return ErrOpcode
	}
	// NOTIFY and IXFR each bring an SOA record; OPT and a signature make two additional ones.
	answers, authorities, additionals := be.Uint16(packet[6:]), be.Uint16(packet[8:]), be.Uint16(packet[10:])
	if be.Uint16(packet[4:]) != 1 || answers > 1 || authorities > 1 || additionals > 2 {
		return ErrFormat
	}
	at, compressed := skipName(packet, HeaderSize)
	if at < 0 || compressed || at+4 > len(packet) {
		return ErrFormat
	}
	q.Type, q.Class, q.questionEnd = be.Uint16(packet[at:]), be.Uint16(packet[at+2:]), at+4
	at = q.questionEnd
	for i := range answers + authorities + additionals {
		if at = q.parseRecord(at, i >= answers+authorities); at < 0 {
			return ErrFormat
		}
	}
	return nil
}

// parseRecord returns the end of the record at start, or -1.
func (q *Query) parseRecord(start int, additional bool) int {
	at, _ := skipName(q.Packet, start)
	if at < 0 || at+fixedFields > len(q.Packet) {
		return -1
	}
	fields := q.Packet[at:]
	end := at + fixedFields + int(be.Uint16(fields[8:]))
	if end > len(q.Packet) {
		return -1
	}
	if be.Uint16(fields) != dns.TypeOPT {
		q.Unusual = true
		return end
	}
	if q.EDNS || !additional || at != start+1 { // RFC 6891, section 6.1.1.
		return -1
	}
	q.EDNS, q.UDPSize, q.Version, q.DO = true, be.Uint16(fields[2:]), fields[5], be.Uint16(fields[6:])&flagDO != 0
	q.options = q.Packet[at+fixedFields : end]
	for rest := q.options; len(rest) > 0; rest = rest[4+int(be.Uint16(rest[2:])):] {
		if len(rest) < 4 || len(rest) < 4+int(be.Uint16(rest[2:])) {
			return -1
		}
	}
	return end
}

// skipName returns the end of the name at start, or -1, and whether it ends in a pointer.
func skipName(packet []byte, start int) (end int, compressed bool) {
	for at := start; at < len(packet) && at-start < maxName; at += 1 + int(packet[at]) {
		switch length := packet[at]; {
		case length == 0:
			return at + 1, false
		case length >= 0xC0:
			return at + 2, true
		case length > 63:
			return -1, false
		}
	}
	return -1, false
}

// ID is the query's ID.
func (q *Query) ID() uint16 { return be.Uint16(q.Packet) }

// Opcode is the query's opcode.
func (q *Query) Opcode() int { return int(q.Packet[2] >> 3 & 15) }

// Question is the question section, in the client's letter case.
func (q *Query) Question() []byte { return q.Packet[HeaderSize:q.questionEnd] }

// AppendName appends the name asked, in canonical form.
func (q *Query) AppendName(dst []byte) []byte {
	start, name := len(dst), q.Packet[HeaderSize:q.questionEnd-4]
	if len(name) == 1 {
		return append(dst, '.')
	}
	dst = append(dst, name[1:]...)
	text, dot := dst[start:], int(name[0])
	for i, c := range text {
		if i == dot {
			text[i], dot = '.', dot+1+int(c)
		} else if text[i] = lower[c]; !plain[c] {
			escaped, _, _ := dns.UnpackDomainName(q.Packet, HeaderSize) // Parse has checked the name.
			return append(dst[:start], strings.ToLower(escaped)...)
		}
	}
	return dst
}

// Name is the name asked, in canonical form.
func (q *Query) Name() string { return string(q.AppendName(make([]byte, 0, maxName))) }

// AppendKey appends everything in the query that can change its reply, but for the ID and the letter case.
func (q *Query) AppendKey(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, q.Question()...)
	name := dst[start : len(dst)-4]
	for i, c := range name {
		name[i] = lower[c] // Label lengths lie below the letters.
	}
	flags := Flags(q.Packet) & (FlagRD | FlagAD | FlagCD)
	if !q.EDNS {
		return be.AppendUint16(dst, flags)
	}
	if q.DO {
		flags |= flagDO
	}
	dst = append(be.AppendUint16(be.AppendUint16(dst, flags), q.UDPSize), q.Version)
	for rest := q.options; len(rest) > 0; {
		size := 4 + int(be.Uint16(rest[2:]))
		if !HopByHop(be.Uint16(rest)) {
			dst = append(dst, rest[:size]...)
		}
		rest = rest[size:]
	}
	return dst
}

// HopByHop reports whether an EDNS option concerns only the two ends of one exchange. Those are ignored: they are
// neither echoed nor passed on, so a client's random cookie does not keep it from the reply table.
func HopByHop(code uint16) bool {
	return code == dns.EDNS0COOKIE || code == dns.EDNS0PADDING || code == dns.EDNS0TCPKEEPALIVE
}

// Options decodes the EDNS options that are not HopByHop. It allocates only if there are some.
func (q *Query) Options() (options []dns.EDNS0, err error) {
	for rest := q.options; len(rest) > 0; {
		size := 4 + int(be.Uint16(rest[2:]))
		if !HopByHop(be.Uint16(rest)) {
			header := dns.RR_Header{Name: ".", Rrtype: dns.TypeOPT, Rdlength: uint16(size)}
			opt, _, err := dns.UnpackRRWithHeader(header, rest[:size], 0)
			if err != nil {
				return nil, ErrFormat
			}
			options = append(options, opt.(*dns.OPT).Option...)
		}
		rest = rest[size:]
	}
	return options, nil
}

// AppendRefusal appends a bare header that answers a packet which could not be read.
func AppendRefusal(dst, packet []byte, rcode int) []byte {
	const opcode = 15 << 11
	dst = be.AppendUint16(append(dst, packet[:2]...), FlagQR|Flags(packet)&(opcode|FlagRD)|uint16(rcode))
	return be.AppendUint64(dst, 0)
}

// Answers reports whether reply is a response with the query's ID and question. Servers that cannot read a query may
// leave the question out of their refusal.
func Answers(reply, query []byte) bool {
	if len(reply) < HeaderSize || Flags(reply)&FlagQR == 0 || be.Uint16(reply) != be.Uint16(query) {
		return false
	}
	if questions := be.Uint16(reply[4:]); questions != 1 {
		rcode := Rcode(reply)
		return questions == 0 && rcode != dns.RcodeSuccess && rcode != dns.RcodeNameError
	}
	end, _ := skipName(query, HeaderSize)
	if end < 0 || len(reply) < end+4 {
		return false
	}
	for i := HeaderSize; i < end; i++ {
		if lower[reply[i]] != lower[query[i]] {
			return false
		}
	}
	return be.Uint32(reply[end:]) == be.Uint32(query[end:])
}

// lower folds ASCII letters, and plain tells the bytes that need no escape in a name.
var lower, plain = func() (lower [256]byte, plain [256]bool) {
	for c := range 256 {
		lower[c] = byte(c)
		if 'A' <= c && c <= 'Z' {
			lower[c] += 'a' - 'A'
		}
		plain[c] = 'a' <= lower[c] && lower[c] <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_'
	}
	return lower, plain
}()
