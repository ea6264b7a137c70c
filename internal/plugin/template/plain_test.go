package template

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/expression/namepattern"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// FuzzShortcutsChangeNothing has a record that has seen another name say what a fresh one does without its shortcuts.
func FuzzShortcutsChangeNothing(f *testing.F) {
	for _, text := range []string{
		"{{ .Name }} 60 {{ .Class }} {{ .Type }} 10.0.{{ .Group.a }}.{{ index .Match 2 }}",
		"{{ .Zone }} A 10.0.0.{{ .Group.b }}",
		"{{ .Name }} A 10.0.0.1 ; 10.0.0.{{ .Group.b }}",
		"{{ .Name }} A 10.0.0.1\n{{ .Zone }} A 10.0.0.{{ .Group.b }}",
		"{{ .Name }} TXT {{ .Group.missing }}",
		"{{ .Name }} TXT {{ index .Match 9 }}",
		"{{ .Name }} TXT {{ .Group.a | len }} 100% {{- .Group.b }}",
		"{{ .Name }} AAAA ::ffff:10.0.0.{{ .Group.b }}",
	} {
		for _, label := range []string{"3-4", "3-256", "3-04", `3-\032`, "-"} {
			f.Add(text, label)
		}
	}
	pattern := namepattern.New(regexp.MustCompile(`^(?P<a>[^-]*)-(?P<b>[^.]*)`))
	made := func(r *record, label string) string {
		q := &pipeline.Query{Name: label + ".test.", Type: dns.TypeA, Class: dns.ClassINET}
		return fmt.Sprint(r.make(new(template).newData(q, inert(q.Name), "test.", pattern)))
	}
	f.Fuzz(func(t *testing.T, text, label string) {
		quick, err := newRecord("answer", text)
		if err != nil || quick.plain == nil || !pattern.Match(inert(label+".test.")) {
			return
		}
		slow, _ := newRecord("answer", text)
		slow.plain = nil
		made(quick, "1-2")
		if got, want := made(quick, label), made(slow, label); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
