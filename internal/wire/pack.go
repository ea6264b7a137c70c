package wire

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// Span is a range of records in an answer section: From up to, but without, To.
type Span struct{ From, To int }

// Layout says how a message becomes a Reply.
type Layout struct {
	// Name is the question's name, in canonical form.
	Name string
	// Limit is the largest size allowed. Records that do not fit are left out, and TC is set.
	Limit int
	// Ages makes the TTLs count down.
	Ages bool
	// Rotate names records that take turns, if they are addresses of one family and one owner.
	Rotate Span
	// EDNS adds an OPT record with the next three fields.
	EDNS    bool
	DO      bool
	UDPSize uint16
	Options []dns.EDNS0
}

// Packer packs messages. What it returns is valid until its next use.
type Packer struct {
	message []byte
	opt     []byte
	data    []byte
	names   map[string]int // Offsets of names, for compression.
	ends    []recordEnd
}

type recordEnd struct{ ttlAt, end int }

// The room past a message's limit lets a record be packed before it is known to fit.
const scratchSize = dns.MaxMsgSize + 1024

var packers = sync.Pool{New: func() any {
	return &Packer{message: make([]byte, scratchSize), names: map[string]int{}}
}}

// NewPacker returns a Packer, which should be released before its user waits for anything.
func NewPacker() *Packer { return packers.Get().(*Packer) }

// Release gives the Packer back.
func (p *Packer) Release() { packers.Put(p) }

// Reply packs m as the reply to q. It ignores m's ID and question, and m must hold no OPT record.
func (p *Packer) Reply(q *Query, m *dns.Msg, layout Layout) (Reply, error) {
	questionEnd := HeaderSize + copy(p.message[HeaderSize:], q.Question())
	message, err := p.pack(m, questionEnd, &layout)
	if err != nil {
		return Reply{}, err
	}
	p.data = append(append(p.data[:0], message[:HeaderSize]...), message[questionEnd:]...)
	reply := Reply{tailEnd: uint16(len(p.data))}
	if layout.Ages {
		for _, record := range p.ends {
			p.data = be.AppendUint16(p.data, uint16(record.ttlAt))
		}
		reply.ttlCount = uint16(len(p.ends))
	}
	reply.turns = p.appendTurns(m.Answer, layout.Rotate)
	reply.data = p.data
	return reply, nil
}

// Message packs m as a whole message whose question is layout.Name with the given type and class.
func (p *Packer) Message(m *dns.Msg, qtype, qclass uint16, layout Layout) ([]byte, error) {
	at, err := dns.PackDomainName(layout.Name, p.message[:HeaderSize+maxName], HeaderSize, nil, false)
	if err != nil {
		return nil, fmt.Errorf("name %q: %w", layout.Name, err)
	}
	be.PutUint16(p.message[at:], qtype)
	be.PutUint16(p.message[at+2:], qclass)
	return p.pack(m, at+4, &layout)
}

func (p *Packer) pack(m *dns.Msg, questionEnd int, layout *Layout) ([]byte, error) {
	rcode := m.Rcode
	if rcode > 15 && !layout.EDNS {
		rcode = dns.RcodeServerFailure // The upper bits have nowhere to go.
	}
	if err := p.packOPT(layout, rcode); err != nil {
		return nil, err
	}
	if questionEnd+len(p.opt) > layout.Limit {
		p.opt = p.opt[:optSize]
		be.PutUint16(p.opt[optSize-2:], 0)
	}
	// A name that points into the question takes on the client's letter case. That is right for owners, but names in
	// record data get it only where nothing else makes the message fit.
	clear(p.names)
	complete, err := p.packRecords(m, questionEnd, layout)
	if err == nil && !complete {
		clear(p.names)
		_, _ = dns.PackDomainName(layout.Name, p.message, HeaderSize, p.names, true) // It was packed before.
		complete, err = p.packRecords(m, questionEnd, layout)
	}
	if err != nil {
		return nil, err
	}

	end, left := questionEnd, len(p.ends)
	if left > 0 {
		end = p.ends[left-1].end
	}
	be.PutUint16(p.message, m.Id)
	be.PutUint16(p.message[2:], packFlags(&m.MsgHdr, !complete)|uint16(rcode&15))
	be.PutUint16(p.message[4:], 1)
	for i, section := range [...][]dns.RR{m.Answer, m.Ns, m.Extra} {
		count := min(left, len(section))
		be.PutUint16(p.message[6+2*i:], uint16(count))
		left -= count
	}
	if layout.EDNS {
		be.PutUint16(p.message[10:], be.Uint16(p.message[10:])+1)
	}
	return append(p.message[:end], p.opt...), nil
}

func (p *Packer) packOPT(layout *Layout, rcode int) error {
	if p.opt = p.opt[:0]; !layout.EDNS {
		return nil
	}
	opt := dns.OPT{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeOPT, Class: layout.UDPSize, Ttl: uint32(rcode>>4) << 24}}
	if layout.DO {
		opt.Hdr.Ttl |= flagDO
	}
	p.opt = be.AppendUint32(be.AppendUint16(append(p.opt, 0, 0, byte(dns.TypeOPT)), opt.Hdr.Class), opt.Hdr.Ttl)
	if p.opt = be.AppendUint16(p.opt, 0); len(layout.Options) == 0 {
		return nil
	}
	full := &dns.OPT{Hdr: opt.Hdr, Option: layout.Options}
	p.opt = append(p.opt, make([]byte, dns.Len(full))...)
	end, err := dns.PackRR(full, p.opt, 0, nil, false)
	p.opt = p.opt[:min(end, len(p.opt))]
	return err
}

// packRecords packs as many records as fit, and notes in p.ends where they lie.
func (p *Packer) packRecords(m *dns.Msg, at int, layout *Layout) (complete bool, err error) {
	p.ends = p.ends[:0]
	for _, section := range [...][]dns.RR{m.Answer, m.Ns, m.Extra} {
		for _, rr := range section {
			end, err := p.packRecord(rr, at, layout.Name)
			if errors.Is(err, dns.ErrBuf) || err != nil && at+dns.Len(rr) > len(p.message) || err == nil && end+len(p.opt) > layout.Limit {
				return false, nil
			}
			if err != nil {
				return false, fmt.Errorf("record %s: %w", rr.Header(), err)
			}
			p.ends, at = append(p.ends, recordEnd{end - int(rr.Header().Rdlength) - 6, end}), end
		}
	}
	return true, nil
}

func (p *Packer) packRecord(rr dns.RR, at int, question string) (end int, err error) {
	header := rr.Header()
	owner := header.Name
	if question == "." || owner != question && !strings.EqualFold(owner, question) {
		return dns.PackRR(rr, p.message, at, p.names, true)
	}
	if a, ok := rr.(*dns.A); ok && len(a.A) == net.IPv4len { // By far the commonest, and so worth sparing the general way.
		record := be.AppendUint16(be.AppendUint16(p.message[:at], toQuestion), dns.TypeA)
		record = be.AppendUint32(be.AppendUint16(record, header.Class), header.Ttl)
		header.Rdlength = net.IPv4len
		return len(append(be.AppendUint16(record, net.IPv4len), a.A...)), nil
	}
	// The root name packs into one byte, which becomes the second half of a pointer to the question.
	header.Name = "."
	end, err = dns.PackRR(rr, p.message, at+1, p.names, true)
	header.Name = owner
	be.PutUint16(p.message[at:], toQuestion)
	return end, err
}

// appendTurns appends the addresses that take turns to p.data, and says where they go.
func (p *Packer) appendTurns(answer []dns.RR, span Span) turns {
	packed := min(span.To, len(p.ends)) - span.From
	if span.To > len(answer) || packed < 2 {
		return turns{}
	}
	first, last, before := p.ends[span.From], p.ends[span.From+packed-1], len(p.data)
	t := turns{first: uint16(first.ttlAt), count: uint16(packed), step: uint16(p.ends[span.From+1].end - first.end)}
	t.width = uint16(first.end) - t.first
	model := answer[span.From].Header()
	for _, rr := range answer[span.From:span.To] {
		if h := rr.Header(); h.Rrtype != model.Rrtype || h.Name != model.Name {
			break
		}
		p.data = be.AppendUint16(be.AppendUint32(p.data, rr.Header().Ttl), model.Rdlength)
		switch rr := rr.(type) {
		case *dns.A:
			p.data = append(p.data, rr.A.To4()...)
		case *dns.AAAA:
			p.data = append(p.data, rr.AAAA...)
		}
	}
	if model.Rdlength == 0 || len(p.data)-before != (span.To-span.From)*int(t.width) || last.end-first.end != (packed-1)*int(t.step) {
		p.data = p.data[:before]
		return turns{}
	}
	return t
}

func packFlags(h *dns.MsgHdr, cut bool) uint16 {
	flags := uint16(h.Opcode) << 11
	for _, flag := range [...]struct {
		set bool
		bit uint16
	}{
		{h.Response, FlagQR}, {h.Authoritative, FlagAA}, {h.Truncated || cut, FlagTC}, {h.RecursionDesired, FlagRD},
		{h.RecursionAvailable, FlagRA}, {h.AuthenticatedData, FlagAD}, {h.CheckingDisabled, FlagCD},
	} {
		if flag.set {
			flags |= flag.bit
		}
	}
	return flags
}
