package namepattern_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/expression/namepattern"
)

func TestFutile(t *testing.T) {
	for name, c := range map[string]struct{ expression, zone, want string }{
		"anchored":                {`^a\.example\.org\.$`, "example.org.", ""},
		"apex":                    {`^example\.org\.$`, "example.org.", ""},
		"open end in other zone":  {`^a\.example\.com`, "example.org.", ""},
		"any byte for the dot":    {`example.org.$`, ".", ""},
		"folded":                  {`(?i)EXAMPLE`, ".", ""},
		"one branch in capitals":  {`A|b`, ".", ""},
		"root":                    {`^\.$`, ".", ""},
		"capitals":                {`Example\.org`, ".", "names are matched in lower-case ASCII"},
		"not ASCII":               {`büro`, ".", "names are matched in lower-case ASCII"},
		"class of capitals":       {`^[A-Z]+\.`, ".", "names are matched in lower-case ASCII"},
		"no final dot":            {`^(.*)\.example\.org$`, ".", "names are matched with their final dot"},
		"other zone":              {`\.example\.com\.$`, "example.org.", "only names in example.org. get here"},
		"zone ends inside labels": {`^myexample\.org\.$`, "example.org.", "only names in example.org. get here"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, _ := namepattern.New(regexp.MustCompile(c.expression)).Futile(dnsname.Zones{c.zone}); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// Neither shortcut may rule out a name that the expression matches.
func FuzzAgreesWithRegexp(f *testing.F) {
	for _, expression := range []string{`^(.*)\.b\.$`, `(?i)A\.B`, `(x|a)+\.b{1,2}`, `(zz)?a`, `(zz){0,2}b\b`, `[Aa][.]b`, `(?m)^a.*$`} {
		f.Add(expression, "a.b")
	}
	plain := regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*\.$`)
	f.Fuzz(func(t *testing.T, expression, name string) {
		compiled, err := regexp.Compile(expression)
		if name = strings.ToLower(name) + "."; err != nil || !plain.MatchString(name) {
			return
		}
		pattern, want := namepattern.New(compiled), compiled.MatchString(name)
		if pattern.Match(name) != want || (pattern.Groups(name) != nil) != want {
			t.Errorf("%s on %s: want %v", expression, name, want)
		}
		for _, zone := range []string{name, dnsname.Parent(name), "."} {
			if cause, _ := pattern.Futile(dnsname.Zones{zone}); want && cause != "" {
				t.Errorf("%s matches %s, yet in %s: %s", expression, name, zone, cause)
			}
		}
	})
}
