package template

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync/atomic"
	gotemplate "text/template"

	"github.com/miekg/dns"
)

// defaultTTL is for a record that gives none.
const defaultTTL = 3600

// record is the template for one record.
type record struct {
	section, source string
	text            *gotemplate.Template
	plain           plain
	// last spares the parser where, as usual, only the owner or the address differs from one query to the next.
	last atomic.Pointer[parsed]
}

type parsed struct {
	text  string
	owned bool // The query's name stood in front of text.
	rr    dns.RR
}

// recordError says that a template failed to run, or else that what it rendered is no record.
type recordError struct {
	error
	record   *record
	rendered bool
}

func newRecord(section, text string) (*record, error) {
	compiled, err := gotemplate.New(section).Funcs(functions()).Parse(text)
	if err != nil {
		return nil, err
	}
	for _, part := range compiled.Templates() {
		meter(part.Root)
	}
	return &record{section: section, source: compiled.Root.String(), text: compiled, plain: plainOf(compiled.Root)}, nil
}

func (r *record) render(d *data) (string, error) {
	out := &output{text: make([]byte, 0, 128), dropsHalfEscapes: strings.Contains(d.Name, `\`)}
	if r.plain.render(out, d) {
		return string(out.text), nil
	}
	out.text, out.steps = out.text[:0], 0
	err := r.text.Execute(out, d)
	return string(out.text), err
}

// make returns nil if the template renders no record.
func (r *record) make(d *data) (dns.RR, error) {
	text, err := r.render(d)
	if err != nil {
		return nil, &recordError{err, r, false}
	}
	rest, owned := strings.CutPrefix(text, d.Name)
	if owned = owned && strings.HasPrefix(rest, " "); !owned {
		rest = text
	}
	rr := r.last.Load().recordFor(rest, owned)
	if rr == nil {
		if rr, err = parseRecord(text); err != nil {
			return nil, &recordError{fmt.Errorf("%s %.200q: %w", r.section, text, err), r, true}
		}
		if rr == nil {
			return nil, nil
		}
		r.last.Store(&parsed{rest, owned, dns.Copy(rr)})
	}
	if owned {
		rr.Header().Name = d.q.Name
	}
	return rr, nil
}

// recordFor returns nil unless the text is the one that was parsed, or differs only in its last word, an IPv4 address.
func (p *parsed) recordFor(text string, owned bool) dns.RR {
	if p == nil || p.owned != owned {
		return nil
	}
	if p.text == text {
		return dns.Copy(p.rr)
	}
	a, isA := p.rr.(*dns.A)
	head := p.text[:strings.LastIndexByte(p.text, ' ')+1]
	word, sameHead := strings.CutPrefix(text, head)
	if !isA || !sameHead || strings.ContainsAny(head, ";\n") { // After those, the last word is not the record's.
		return nil
	}
	address, err := netip.ParseAddr(word)
	if _, oldErr := netip.ParseAddr(p.text[len(head):]); err != nil || oldErr != nil || !address.Is4() {
		return nil
	}
	return &dns.A{Hdr: a.Hdr, A: address.AsSlice()}
}

var (
	errZoneDirective = errors.New("a record cannot start with $")
	errOPT           = errors.New("an OPT record cannot be given")
)

// parseRecord reads the first record in text, if there is one.
func parseRecord(text string) (dns.RR, error) {
	for line := range strings.Lines(text) {
		// The parser overlooks these in front of a word.
		if strings.HasPrefix(strings.TrimLeft(line, "()\r"), "$") {
			return nil, errZoneDirective
		}
	}
	parser := dns.NewZoneParser(strings.NewReader(text+"\n"), ".", "")
	parser.SetDefaultTTL(defaultTTL)
	rr, _ := parser.Next()
	if rr != nil && rr.Header().Rrtype == dns.TypeOPT {
		return nil, errOPT
	}
	return rr, parser.Err()
}
