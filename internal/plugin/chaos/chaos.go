// Package chaos answers the TXT queries of class CH by which tools ask a server for its version and name.
package chaos

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/version"
)

const (
	name = "chaos"
	// maxText is what one string of a TXT record holds.
	maxText = 255
)

// Directive returns the chaos directive.
func Directive() plugin.Directive { return plugin.Directive{Name: name, Repeats: true, Parse: parse} }

func parse(s *plugin.Setup) plugin.Builder {
	s.Settings.AnyClass = true
	line, release, authors := s.Line(), "keeldns-"+version.Number, []string{"The keeldns authors"}
	if line.More() {
		release = line.Word("")
	}
	if line.More() {
		authors = slices.Compact(slices.Sorted(slices.Values(line.Rest())))
	}
	for _, again := range s.Lines[1:] {
		again.Rest()
		again.Warnf("only the one at %s counts", line.Pos).Hint("keep one of the two")
	}
	host, _ := os.Hostname()
	host = cmp.Or(host, "localhost")
	texts := map[string][]string{
		"version.bind.": {release}, "version.server.": {release},
		"hostname.bind.": {host}, "id.server.": {host},
		"authors.bind.": authors,
	}
	return func(_ *plugin.Env, next pipeline.Handler) (pipeline.Handler, error) {
		return &stage{next, texts}, nil
	}
}

type stage struct {
	next  pipeline.Handler
	texts map[string][]string
}

func (c *stage) Serve(q *pipeline.Query) *pipeline.Answer {
	if q.Class != dns.ClassCHAOS || q.Type != dns.TypeTXT || c.texts[q.Name] == nil {
		return c.next.Serve(q)
	}
	a := q.Answer(name)
	a.Repeatable = true
	for _, text := range c.texts[q.Name] {
		escaped := strings.ReplaceAll(text[:min(len(text), maxText)], `\`, `\\`)
		a.Answer = append(a.Answer, &dns.TXT{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeTXT, Class: dns.ClassCHAOS}, Txt: []string{escaped}})
	}
	return a
}
