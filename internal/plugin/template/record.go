package template

import (
	"errors"
	"fmt"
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
	// last spares the parser where, as usual, only the owner differs from one query to the next.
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
	return &record{section: section, source: compiled.Root.String(), text: compiled}, nil
}

// make returns nil if the template renders no record.
func (r *record) make(d *data) (dns.RR, error) {
	out := &output{text: make([]byte, 0, 128), dropsHalfEscapes: strings.Contains(d.Name, `\`)}
	if err := r.text.Execute(out, d); err != nil {
		return nil, &recordError{err, r, false}
	}
	text := string(out.text)
	rest, owned := strings.CutPrefix(text, d.Name)
	if owned = owned && strings.HasPrefix(rest, " "); !owned {
		rest = text
	}
	last := r.last.Load()
	if last == nil || last.text != rest || last.owned != owned {
		rr, err := parseRecord(text)
		if err != nil {
			return nil, &recordError{fmt.Errorf("%s %.200q: %w", r.section, text, err), r, true}
		}
		if rr == nil {
			return nil, nil
		}
		last = &parsed{rest, owned, rr}
		r.last.Store(last)
	}
	rr := dns.Copy(last.rr)
	if owned {
		rr.Header().Name = d.q.Name
	}
	return rr, nil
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
