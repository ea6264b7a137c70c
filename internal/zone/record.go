package zone

import (
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// record is a record without its owner. Its data lies in the zone's, in wire form, so that the garbage collector has
// nothing to look at.
type record struct {
	start, ttl     uint32
	length, rrtype uint16
}

func (z *Zone) dataOf(r record) []byte { return z.data[r.start:][:r.length] }

// unpack returns a record that is the caller's to change.
func (z *Zone) unpack(owner string, r record) dns.RR {
	if r.rrtype == dns.TypeSOA {
		return new(*z.soa)
	}
	rr, _ := unpack(dns.RR_Header{Name: owner, Rrtype: r.rrtype, Class: dns.ClassINET, Ttl: r.ttl}, z.dataOf(r)) // pack has tried it.
	return rr
}

func unpack(header dns.RR_Header, data []byte) (dns.RR, error) {
	header.Rdlength = uint16(len(data))
	rr, _, err := dns.UnpackRRWithHeader(header, data, 0)
	// The library reads escapes when it packs these two, but writes none when it unpacks them.
	switch rr := rr.(type) {
	case *dns.CAA:
		rr.Value = strings.ReplaceAll(rr.Value, `\`, `\\`)
	case *dns.URI:
		rr.Target = strings.ReplaceAll(rr.Target, `\`, `\\`)
	}
	return rr, err
}

// maxPacked leaves room for the rest of a message.
const maxPacked = dns.MaxMsgSize - 2*dns.MinMsgSize

// pack normalizes a record, checks that it can be sent, and returns its data, which lies in room.
func pack(rr dns.RR, room []byte) (data []byte, err error) {
	if err := normalize(rr); err != nil {
		return nil, err
	}
	header := rr.Header()
	owner := header.Name
	header.Name = "." // The owner is not kept here, and would take longer than the rest.
	end, err := dns.PackRR(rr, room, 0, nil, false)
	if header.Name = owner; err != nil {
		return nil, err
	}
	if data = room[end-int(header.Rdlength) : end]; len(data) == 0 {
		return nil, errors.New("it has no data")
	}
	if header.Rrtype != dns.TypeA && header.Rrtype != dns.TypeAAAA {
		_, err = unpack(*header, data)
	}
	return data, err
}

// normalize puts the names that look-ups go by in canonical form.
func normalize(rr dns.RR) error {
	header := rr.Header()
	if header.Class != dns.ClassINET {
		return fmt.Errorf("its class is %s, not IN", dns.Class(header.Class))
	}
	names := append(make([]*string, 0, 3), &header.Name)
	switch rr := rr.(type) {
	case *dns.NS:
		names = append(names, &rr.Ns)
	case *dns.CNAME:
		names = append(names, &rr.Target)
	case *dns.DNAME:
		names = append(names, &rr.Target)
	case *dns.MX:
		names = append(names, &rr.Mx)
	case *dns.SVCB:
		names = append(names, &rr.Target)
	case *dns.HTTPS:
		names = append(names, &rr.Target)
	case *dns.SOA:
		names = append(names, &rr.Ns, &rr.Mbox)
	case *dns.OPT, *dns.TSIG, *dns.ANY:
		return errors.New("that type has no place in a zone")
	}
	for _, name := range names {
		normal, ok := canonical(*name)
		if !ok {
			return fmt.Errorf("%.100q is not a domain name", *name)
		}
		*name = normal
	}
	return nil
}

// canonical spells a name as it will be in queries.
func canonical(name string) (normal string, ok bool) {
	plain := name != "" && len(name) < 64 && !strings.ContainsFunc(name, func(c rune) bool {
		return c <= ' ' || c > '~' || c == '\\' || c == '@' || c == '"' || c == '\'' || c == '(' || c == ')' || c == ';'
	})
	if plain {
		return strings.ToLower(name), true
	}
	zones, err := dnsname.ParseZone(name)
	if err != nil {
		return "", false
	}
	return zones[0], true
}
