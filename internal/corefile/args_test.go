package corefile

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// readArgs returns what read makes of one directive, and the problems without their file's name.
func readArgs(text string, read func(*Args) any) (value, says string) {
	report := new(Report)
	a := NewArgs(Parse("F", ". {\n"+text+"\n}", files{}, report)[0].Directives[0], report)
	value = fmt.Sprint(read(a))
	a.Close()
	return value, strings.ReplaceAll(problems(report), "F:", "")
}

func TestArgs(t *testing.T) {
	var (
		word     = func(a *Args) any { return a.Word("the name") }
		number   = func(a *Args) any { return a.Int("the size", 1, 9) }
		count    = func(a *Args) any { return a.Int("the count", 0, NoMax) }
		duration = func(a *Args) any { return a.Duration("the time", time.Second) }
		mode     = func(a *Args) any { return a.OneOf("the mode", "random", "sequential") }
		zone     = func(a *Args) any { return a.Zone("the zone") }
		zones    = func(a *Args) any { return a.Fallthrough() }
		pattern  = func(a *Args) any { return a.Regexp("the pattern") }
		codes    = func(a *Args) any { return fmt.Sprint(a.Class("the class"), a.Type("the type"), a.Rcode("the code")) }
		address  = func(a *Args) any { return a.Address("the address") }
		network  = func(a *Args) any { return a.Network("the network") }
		listen   = func(a *Args) any { return a.ListenAddress(":80") }
	)
	for _, c := range []struct {
		name, text string
		read       func(*Args) any
		want, says string
	}{
		{"a word", "d a", word, "a", ""},
		{"no word", "d", word, "", "2: d: the name is missing"},
		{"a word too many", "d a b", word, "a", `2: d: unexpected "b"; remove it, or give it a line of its own`},
		{"a block too many", "d a {\nb\n}", word, "a", `2: d: takes no block; remove the braces, or look for a missing "}"`},
		{"an optional word", "d STOP a", func(a *Args) any { return fmt.Sprint(a.Accept("go"), a.Accept("stop"), a.Rest()) }, "false true [a]", ""},
		{"none of some", "d", func(a *Args) any { return a.Some("a name") }, "[]", "2: d: a name is missing"},
		{"a flattened block", "d a {\nb c\ne\n}", func(a *Args) any { a.Flatten(); return a.Rest() }, "[a b c e]", ""},
		{"a number", "d 9", number, "9", ""},
		{"only a line's first error", "d 10 x", number, "1", `2: d: the size must be a whole number from 1 to 9, not "10"`},
		{"a negative count", "d -1", count, "0", `2: d: the count must be a whole number, 0 or more, not "-1"`},
		{"a duration", "d 1m", duration, "1m0s", ""},
		{"no unit", "d 5", duration, "1s", `2: d: the time must be a duration, not "5"; write a number with its unit, such as 500ms, 30s or 1h`},
		{"too short", "d 5ms", duration, "1s", "2: d: the time must be 1s or more, not 5ms"},
		{"a choice in capitals", "d Sequential", mode, "sequential", ""},
		{"a slip for a choice", "d sequental", mode, "random", `2: d: the mode cannot be "sequental"; did you mean "sequential"?`},
		{"no choice", "d", mode, "random", "2: d: the mode is missing; use one of: random, sequential"},
		{"a network as a zone", "d 10.0.0.0/15", zone, "[0.10.in-addr.arpa. 1.10.in-addr.arpa.]", ""},
		{"a wrong zone", "d a..b", zone, "[invalid.]", `2: d: "a..b" is not a domain name or a network; ` + zoneForm},
		{"default zones", "d", zones, "[.]", ""},
		{"zones as keys", "d A.b:53 dns://c", zones, "[a.b. c.]", ""},
		{"a wrong one among zones", "d .a b", zones, "[b.]", `warning: 2: d: ".a" is not a domain name or a network, so it matches nothing; ` + zoneForm},
		{"an empty zone is not the default", `d ""`, zones, "[invalid.]", ""},
		{"a wrong pattern", "d (", pattern, "", "2: d: error parsing regexp: missing closing ): `(`"},
		{"a long pattern", "d " + strings.Repeat("a", MaxRegexp+1), pattern, "", "2: d: the pattern is longer than the limit of 10000 bytes"},
		{"codes", "d in aaaa nxdomain", codes, "1 28 3", ""},
		{"a mapped address", "d ::ffff:192.0.2.1", address, "192.0.2.1", ""},
		{"a wrong address", "d a", address, "invalid IP", `2: d: the address must be an IP address, not "a"`},
		{"a network with host bits", "d 10.1.2.3/8", network, "10.0.0.0/8", ""},
		{"an address as a network", "d ::1", network, "::1/128", ""},
		{"a wrong network", "d 10/8", network, "invalid Prefix", `2: d: the network must be a network such as 10.0.0.0/8, not "10/8"`},
		{"the default to listen on", "d", listen, ":80", ""},
		{"a port alone", "d 8080", listen, "8080", `2: d: "8080" is not an address to listen on; write [HOST]:PORT, such as :80`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, says := readArgs(c.text, c.read); got != c.want || says != c.says {
				t.Errorf("got %q and %q, want %q and %q", got, says, c.want, c.says)
			}
		})
	}
}

func TestOptions(t *testing.T) {
	read := func(a *Args) any {
		var got []string
		one := func(o *Args) { got = append(got, o.Name+"="+o.Word("the value")) }
		all := func(o *Args) { got = append(got, fmt.Sprint(o.Name, o.Rest())) }
		a.Options(Options{"policy": one, "expire": one, "pods": one, "fallthrough": all})
		return got
	}
	for _, c := range []struct{ name, text, want, says string }{
		{"in order", "d {\npods a\npolicy b\n}", "[pods=a policy=b]", ""},
		{"all faults at once", "d {\npods\npolcy a\nzzz\n}", "[pods=]", "3: d: pods: the value is missing\n" +
			`4: d: unknown option "polcy"; did you mean "policy"?` + "\n" + `5: d: unknown option "zzz"; use one of: expire, fallthrough, pods, policy`},
		{"a retired option", "kubernetes {\nresyncperiod 1m\n}", "[]", `3: kubernetes: unknown option "resyncperiod"; delete the line: the watch needs no resync`},
		{"two of fixed length on a line", "d { policy a expire b }", "[policy=a expire=b]", ""},
		{"two others on a line", "d {\npods a policy b\n}", "[pods=a]", `3: d: pods: unexpected "policy"; remove it, or give it a line of its own`},
		{"a one-line block", "d { pods a }", "[pods=a]", `2: d: pods: the closing "}" cannot share this line; write "d {", "pods a" and "}" on three lines`},
		{"a brace after the last option", "d {\npods a }", "[pods=a]", `3: d: pods: the closing "}" cannot share this line; give the brace a line of its own`},
		{"a brace after a list", "d {\nfallthrough a }", "[fallthrough[a]]", ""},
		{"a brace in place of a list", "d {\nfallthrough }", "[fallthrough[]]",
			`warning: 3: d: fallthrough: CoreDNS reads the "}" on this line as a zone, and so does not heed the option; give the brace a line of its own`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, says := readArgs(c.text, read); got != c.want || says != c.says {
				t.Errorf("got %q and %q, want %q and %q", got, says, c.want, c.says)
			}
		})
	}
}

func TestParseKey(t *testing.T) {
	for text, want := range map[string]string{
		"Example.ORG":   "{dns [example.org.] 0 false}",
		"TLS://.:0":     "{tls [.] 0 true}",
		"fd00::/8":      "{dns [d.f.ip6.arpa.] 0 false}",
		"fd00::/8:1053": "{dns [d.f.ip6.arpa.] 1053 true}",
		".:65536":       `the port in ".:65536" must be a number up to 65535`,
		"a:":            `the port in "a:" must be a number up to 65535`,
		":53":           `"" is not a domain name or a network`,
	} {
		key, err := ParseKey(text)
		got := fmt.Sprint(key)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
