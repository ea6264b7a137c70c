package placeholder

import (
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/pipeline"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "}{", `{"a":{x}}`, "{/}", "{/a/b} {rcode}", "{{name}}"} {
		f.Add(seed)
	}
	var e pipeline.Exchange
	if err := e.Request.Parse([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x00\x00\x01\x00\x01")); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, format string) {
		got, plain := string(Parse(format).Append(nil, &e)), !strings.Contains(format, "{/")
		for name := range fields {
			plain = plain && !strings.Contains(format, name)
		}
		if plain && got != format {
			t.Fatalf("%q has no placeholder, and became %q", format, got)
		}
	})
}
