package zone

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/textfile"
)

const (
	// maxSize bounds a zone's text, and also its records in wire form, of which $GENERATE can make any number.
	maxSize = 64 << 20
	// maxFiles bounds the uses of $INCLUDE.
	maxFiles = 1000
	// maxWarnings keeps a file for another zone from filling the log.
	maxWarnings = 10
	maxWireName = 255
)

// version is what came of one reading of a zone's files.
type version struct {
	zone     *Zone
	warnings []string
	paths    []string // In the order in which they were read.
	// digest tells files that were edited from those that were only written again.
	digest [sha256.Size]byte
}

// loader reads one version of a zone.
type loader struct {
	version
	source corefile.Source
	path   string

	// stamps has each file that was read, or could not be.
	stamps map[string]textfile.Stamp

	textSize, wireSize int
	scratch            []byte
}

func newLoader(source corefile.Source, path, origin string) *loader {
	zone := &Zone{origin: origin, nodes: map[string]node{origin: nil}}
	return &loader{source: source, path: path, version: version{zone: zone}, stamps: map[string]textfile.Stamp{}}
}

// repeats reports whether the files still say what they did for an earlier version.
func (l *loader) repeats(earlier *version) bool {
	for _, path := range earlier.paths {
		if _, err := l.text(path); err != nil {
			return false
		}
	}
	return l.digest == earlier.digest
}

func (l *loader) load() error {
	text, err := l.read(l.path)
	if err != nil {
		return err
	}
	absolute, err := filepath.Abs(l.path) // The parser hands Open paths that start at the root.
	if err != nil {
		return err
	}
	parser := dns.NewZoneParser(text, l.zone.origin, absolute)
	parser.SetIncludeAllowed(true)
	parser.SetIncludeFS(l)
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		if err := l.insert(rr); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
	}
	if err := parser.Err(); err != nil {
		return l.located(err, absolute)
	}
	if l.zone.soa == nil {
		return fmt.Errorf("%s has no SOA record", l.path)
	}
	l.finish()
	return nil
}

func (l *loader) text(path string) (string, error) {
	if l.paths = append(l.paths, path); len(l.paths) > maxFiles {
		return "", fmt.Errorf("a zone can be made of %d files at most", maxFiles)
	}
	l.stamps[path] = textfile.StampOf(path)
	text, err := l.source.Read(path, maxSize)
	if l.textSize += len(text); l.textSize > maxSize {
		return "", fmt.Errorf("the zone's files are larger than the limit of %d MiB", maxSize>>20)
	}
	l.digest = sha256.Sum256(append(l.digest[:], text...))
	return text, err
}

func (l *loader) read(path string) (*strings.Reader, error) {
	text, err := l.text(path)
	if err != nil {
		return nil, err
	}
	if line := generatedInclude(text); line > 0 {
		return nil, fmt.Errorf("%s:%d: $GENERATE cannot make an $INCLUDE; write each one out", path, line)
	}
	// The parser takes a last line that ends after its type for a record without data.
	return strings.NewReader(withPlainSpaces(text) + "\n\n"), nil
}

// generatedInclude returns the number of a line where $GENERATE makes an $INCLUDE, or zero. The parser would open that
// file itself, unbounded and unwatched.
func generatedInclude(text string) (number int) {
	for line := range strings.Lines(text) {
		if number++; line[0] != '$' {
			continue
		}
		words := strings.Fields(strings.ToUpper(strings.ReplaceAll(line, "(", "")))
		if len(words) > 2 && words[0] == "$GENERATE" && (words[2] == "$$INCLUDE" || words[2] == `\$INCLUDE`) {
			return number
		}
	}
	return 0
}

// withPlainSpaces replaces the no-break spaces of records pasted from a web page, which the parser would make part of
// a name. It leaves a line alone from its first quote on.
func withPlainSpaces(text string) string {
	const noBreak = "\u00a0"
	if !strings.Contains(text, noBreak) {
		return text
	}
	var plain strings.Builder
	for line := range strings.Lines(text) {
		fields, _, _ := strings.Cut(line, `"`)
		plain.WriteString(strings.ReplaceAll(fields, noBreak, " "))
		plain.WriteString(line[len(fields):])
	}
	return plain.String()
}

// Open reads a file for $INCLUDE.
func (l *loader) Open(name string) (fs.File, error) {
	text, err := l.read("/" + name)
	if err != nil {
		return nil, err
	}
	return included{text}, nil
}

type included struct{ *strings.Reader }

func (included) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
func (included) Close() error               { return nil }

// located rewords the parser's "FILE: dns: CAUSE at line: LINE:COLUMN" as "FILE:LINE: CAUSE".
func (l *loader) located(err error, absolute string) error {
	const marker = " at line: "
	file, rest, _ := strings.Cut(err.Error(), ": dns: ")
	at := strings.LastIndex(rest, marker)
	if at < 0 {
		return err
	}
	if file = filepath.Join("/", file); file == absolute {
		file = l.path
	}
	line, _, _ := strings.Cut(rest[at+len(marker):], ":")
	return fmt.Errorf("%s:%s: %.300s", file, line, rest[:at])
}

func (l *loader) insert(rr dns.RR) error {
	z, header := l.zone, rr.Header()
	if l.wireSize += dns.Len(rr); l.wireSize > maxSize {
		return fmt.Errorf("the zone's records are larger than the limit of %d MiB", maxSize>>20)
	}
	if header.Rrtype == dns.TypeNSEC3 || header.Rrtype == dns.TypeNSEC3PARAM {
		return errors.New("NSEC3 is not supported; sign the zone with NSEC")
	}
	if err := l.normalize(rr); err != nil {
		l.warnf("the %s record of %.100q is skipped: %v", dns.Type(header.Rrtype), header.Name, err)
		return nil
	}
	if soa, ok := rr.(*dns.SOA); ok {
		if z.soa == nil || z.soa.Hdr.Name != z.origin && header.Name == z.origin {
			z.soa = soa
		}
		return nil
	}
	old, known := z.nodes[header.Name]
	if len(old) > 0 {
		header.Name = old[0].Header().Name // Keeps one copy of the string.
	}
	z.nodes[header.Name] = append(old, rr)
	switch {
	case known:
	case dnsname.Under(header.Name, z.origin):
		for parent := dnsname.Parent(header.Name); ; parent = dnsname.Parent(parent) {
			if _, known := z.nodes[parent]; known {
				break
			}
			z.nodes[parent] = nil
		}
	default:
		l.warnf("%s lies outside the zone %s, so queries for it are not answered from here", header.Name, z.origin)
	}
	return nil
}

// normalize puts the names that look-ups go by in canonical form, and checks that the record can be sent.
func (l *loader) normalize(rr dns.RR) error {
	header := rr.Header()
	if header.Class != dns.ClassINET {
		return fmt.Errorf("its class is %s, not IN", dns.Class(header.Class))
	}
	names, simple := []*string{&header.Name, nil, nil}[:1], false
	switch rr := rr.(type) {
	case *dns.A:
		simple = len(rr.A) > 0
	case *dns.AAAA:
		simple = len(rr.AAAA) > 0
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
	if simple {
		return nil
	}
	if l.scratch == nil {
		l.scratch = make([]byte, dns.MaxMsgSize-2*dns.MinMsgSize) // Leaves room for the rest of a message.
	}
	if _, err := dns.PackRR(rr, l.scratch, 0, nil, false); err != nil || header.Rdlength > 0 {
		return err
	}
	return errors.New("it has no data")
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

func (l *loader) finish() {
	z := l.zone
	if z.soa.Hdr.Name != z.origin {
		l.warnings = append(l.warnings, fmt.Sprintf("%s: its SOA record is for %s, but it is served as the zone %s", l.path, z.soa.Hdr.Name, z.origin))
	}
	z.nodes[z.origin] = append(z.nodes[z.origin], z.soa)
	var signed []string
	for owner, n := range z.nodes {
		if len(n) > 1 {
			n = n.tidied()
			z.nodes[owner] = n
			if n.has(dns.TypeCNAME) && len(n)-len(n.set(dns.TypeRRSIG))-len(n.set(dns.TypeNSEC)) > 1 {
				l.warnf("%s has a CNAME record, which hides its other records", owner)
			}
		}
		if n.has(dns.TypeNSEC) && dnsname.Under(owner, z.origin) {
			signed = append(signed, owner)
		}
	}
	z.chain = inOrder(slices.Values(signed))
}

func (l *loader) warnf(format string, args ...any) {
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, l.path+": "+fmt.Sprintf(format, args...))
	}
}
