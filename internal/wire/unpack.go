package wire

import (
	"errors"
	"net"

	"github.com/miekg/dns"
)

var errShort = errors.New("the message ends before its records do")

// Unpack is m.Unpack for a reply whose question is known to have the given name. It leaves the question out, and is
// quicker for addresses of that name. After an error, m has the header's flags.
func Unpack(m *dns.Msg, reply []byte, name string) error {
	if len(reply) < HeaderSize {
		return errShort
	}
	_ = m.Unpack(reply[:HeaderSize]) // A bare header is always well formed.
	at := HeaderSize
	for range be.Uint16(reply[4:]) {
		if at, _ = skipName(reply, at); at < 0 {
			return errShort
		}
		at += 4
	}
	for i, section := range [...]*[]dns.RR{&m.Answer, &m.Ns, &m.Extra} {
		for range be.Uint16(reply[6+2*i:]) {
			if at >= len(reply) {
				return errShort
			}
			rr, end, err := unpackRecord(reply, at, name)
			if err != nil {
				return err
			}
			*section, at = append(*section, rr), end
		}
	}
	if opt := m.IsEdns0(); opt != nil {
		m.Rcode |= opt.ExtendedRcode()
	}
	return nil
}

func unpackRecord(reply []byte, at int, name string) (rr dns.RR, end int, err error) {
	const size = 2 + fixedFields + net.IPv4len
	record := reply[at:]
	if len(record) < size || be.Uint16(reply[4:]) == 0 || be.Uint16(record) != toQuestion ||
		be.Uint16(record[2:]) != dns.TypeA || be.Uint16(record[10:]) != net.IPv4len {
		return dns.UnpackRR(reply, at)
	}
	a := &struct {
		record  dns.A
		address [net.IPv4len]byte
	}{address: [net.IPv4len]byte(record[12:])}
	a.record = dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: be.Uint16(record[4:]), Ttl: be.Uint32(record[6:])}, A: a.address[:]}
	return &a.record, at + size, nil
}
