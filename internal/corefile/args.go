package corefile

import (
	"maps"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
)

// MaxRegexp bounds the length of a regular expression.
const MaxRegexp = 10000

// Args reads a directive's arguments from left to right. A wrong or missing one is reported and gives a harmless
// value, so a parser needs no error paths. Only the first error of a line is kept, since the rest follow from it.
//
// In each method, what names the argument in messages, as in "the TTL".
type Args struct {
	Directive
	title   string // Such as "forward: policy".
	rest    []string
	report  *Report
	failed  bool
	entered bool // The block has been read.
}

// NewArgs starts to read d. Call Close at the end.
func NewArgs(d Directive, report *Report) *Args {
	return &Args{Directive: d, title: d.Name, rest: d.Args, report: report}
}

// Errorf reports an error on this line.
func (a *Args) Errorf(format string, args ...any) *Problem {
	if a.failed {
		return new(Problem)
	}
	a.failed = true
	return a.report.Errorf(a.Pos, "%s: "+format, append([]any{a.title}, args...)...)
}

// Warnf reports a warning on this line.
func (a *Args) Warnf(format string, args ...any) *Problem {
	return a.report.Warnf(a.Pos, "%s: "+format, append([]any{a.title}, args...)...)
}

// Failed reports whether this line has an error.
func (a *Args) Failed() bool { return a.failed }

// Close reports whatever was left unread.
func (a *Args) Close() {
	if a.More() {
		a.Errorf("unexpected %q", a.rest[0]).Hint("remove it, or give it a line of its own")
	}
	if len(a.Block) > 0 && !a.entered {
		a.Errorf("takes no block").Hint(`remove the braces, or look for a missing "}"`)
	}
}

// More reports whether there are unread arguments.
func (a *Args) More() bool { return len(a.rest) > 0 }

// Left is the number of unread arguments.
func (a *Args) Left() int { return len(a.rest) }

// Peek returns the next argument without reading it, or "".
func (a *Args) Peek() string {
	if !a.More() {
		return ""
	}
	return a.rest[0]
}

// Accept reads the next argument if it is the given word, in any letter case.
func (a *Args) Accept(word string) bool {
	found := a.More() && strings.EqualFold(a.rest[0], word)
	if found {
		a.rest = a.rest[1:]
	}
	return found
}

// Word reads one argument.
func (a *Args) Word(what string) string {
	if !a.More() {
		a.Errorf("%s is missing", what)
		return ""
	}
	word := a.rest[0]
	a.rest = a.rest[1:]
	return word
}

// Rest reads all the arguments that are left.
func (a *Args) Rest() (rest []string) {
	rest, a.rest = a.rest, nil
	return rest
}

// Some reads all the arguments that are left, of which there must be one at least.
func (a *Args) Some(what string) []string {
	if !a.More() {
		a.Word(what)
	}
	return a.Rest()
}

// OneOf reads one of the choices, in any letter case, and returns it as the choice spells it.
func (a *Args) OneOf(what string, choices ...string) string {
	if !a.More() {
		a.Errorf("%s is missing", what).Suggest("", choices)
		return choices[0]
	}
	word := a.Word(what)
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(word, choice) }); i >= 0 {
		return choices[i]
	}
	a.Errorf("%s cannot be %q", what, word).Suggest(word, choices)
	return choices[0]
}

// NoMax is the upper bound for an Int that has none of its own.
const NoMax = math.MaxInt32

// Int reads a whole number from least to most.
func (a *Args) Int(what string, least, most int) int {
	word := a.Word(what)
	n, err := strconv.Atoi(word)
	if err == nil && least <= n && n <= most {
		return n
	}
	if most == NoMax && n <= most {
		a.Errorf("%s must be a whole number, %d or more, not %q", what, least, word)
	} else {
		a.Errorf("%s must be a whole number from %d to %d, not %q", what, least, most, word)
	}
	return least
}

// Duration reads a time such as 500ms, of least or more.
func (a *Args) Duration(what string, least time.Duration) time.Duration {
	word := a.Word(what)
	d, err := time.ParseDuration(word)
	if err != nil {
		a.Errorf("%s must be a duration, not %q", what, word).Hint("write a number with its unit, such as 500ms, 30s or 1h")
	} else if d < least {
		a.Errorf("%s must be %s or more, not %s", what, least, word)
	}
	return max(d, least)
}

// Zone reads one name or network. A network can stand for several zones.
func (a *Args) Zone(what string) dnsname.Zones {
	word := a.Word(what)
	key, err := ParseKey(word)
	if err != nil {
		a.Errorf("%v", err).Hint(zoneForm)
		return dnsname.Zones{noZone}
	}
	return key.Zones
}

// Zones reads the rest as names or networks. If there are none it returns the given default. As in CoreDNS, a word
// that is neither is passed over.
func (a *Args) Zones(otherwise dnsname.Zones) (zones dnsname.Zones) {
	if !a.More() {
		return otherwise
	}
	for _, word := range a.Rest() {
		if key, err := ParseKey(word); err == nil {
			zones = append(zones, key.Zones...)
		} else if word != "" { // An unset variable has had its warning.
			a.Warnf("%v, so it matches nothing", err).Hint(zoneForm)
		}
	}
	if zones == nil {
		return dnsname.Zones{noZone}
	}
	return zones
}

const (
	// noZone is reserved by RFC 2606 never to exist.
	noZone   = "invalid."
	zoneForm = "write a name such as example.org, with no dot in front, or a network such as 10.0.0.0/8"
)

// Fallthrough reads the zones of a fallthrough option, where none means all.
func (a *Args) Fallthrough() dnsname.Zones { return a.Zones(dnsname.Zones{"."}) }

// Regexp reads a regular expression. It never returns nil.
func (a *Args) Regexp(what string) *regexp.Regexp {
	word := a.Word(what)
	if len(word) > MaxRegexp {
		a.Errorf("%s is longer than the limit of %d bytes", what, MaxRegexp)
	} else if compiled, err := regexp.Compile(word); err != nil {
		a.Errorf("%v", err)
	} else {
		return compiled
	}
	return regexp.MustCompile("")
}

// Type reads a record type such as AAAA.
func (a *Args) Type(what string) uint16 { return lookUp(a, what, dns.StringToType) }

// Class reads a class such as IN.
func (a *Args) Class(what string) uint16 { return lookUp(a, what, dns.StringToClass) }

// Rcode reads a response code such as NXDOMAIN.
func (a *Args) Rcode(what string) int { return lookUp(a, what, dns.StringToRcode) }

func lookUp[T any](a *Args, what string, table map[string]T) T {
	if value, ok := table[strings.ToUpper(a.Peek())]; ok {
		a.Word(what)
		return value
	}
	return table[a.OneOf(what, slices.Sorted(maps.Keys(table))...)]
}

// Address reads an IP address.
func (a *Args) Address(what string) netip.Addr {
	word := a.Word(what)
	address, err := netip.ParseAddr(word)
	if err != nil {
		a.Errorf("%s must be an IP address, not %q", what, word)
	}
	return address.Unmap()
}

// Network reads a network in CIDR notation, or a single address.
func (a *Args) Network(what string) netip.Prefix {
	word := a.Word(what)
	if address, err := netip.ParseAddr(word); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	network, err := netip.ParsePrefix(word)
	if err != nil {
		a.Errorf("%s must be a network such as 10.0.0.0/8, not %q", what, word)
	}
	return network.Masked()
}

// ListenAddress reads an optional [HOST]:PORT.
func (a *Args) ListenAddress(otherwise string) string {
	if !a.More() {
		return otherwise
	}
	word := a.Word("")
	host, port, err := net.SplitHostPort(word)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		a.Errorf("%q is not an address to listen on", word).Hint("write [HOST]:PORT, such as %s", otherwise)
	}
	// Directives share a listener by this text.
	if host == "0.0.0.0" || host == "::" {
		return ":" + port
	}
	return word
}
