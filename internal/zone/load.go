package zone

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/corefile"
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
	digest textfile.Digest
}

// loader reads one version of a zone.
type loader struct {
	version
	source       corefile.Source
	path, origin string

	// stamps has each file that was read, or could not be.
	stamps map[string]textfile.Stamp

	textSize, wireSize int
	soa                *dns.SOA
	builder            builder
	room               []byte // To pack a record in.
}

func newLoader(source corefile.Source, path, origin string) *loader {
	return &loader{source: source, path: path, origin: origin, stamps: map[string]textfile.Stamp{}}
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
	parser := dns.NewZoneParser(text, l.origin, absolute)
	parser.SetIncludeAllowed(true)
	parser.SetIncludeFS(l)
	l.room = make([]byte, maxPacked)
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		if err := l.insert(rr); err != nil {
			return fmt.Errorf("%s: %w", l.path, err)
		}
	}
	if err := parser.Err(); err != nil {
		return l.located(err, absolute)
	}
	if l.soa == nil {
		return fmt.Errorf("%s has no SOA record", l.path)
	}
	if l.soa.Hdr.Name != l.origin {
		l.warnings = append(l.warnings, fmt.Sprintf("%s: its SOA record is for %s, but it is served as the zone %s", l.path, l.soa.Hdr.Name, l.origin))
	}
	l.zone = l.builder.build(l.origin, l.soa, l.warnf)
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
	l.digest = textfile.DigestOf(string(l.digest[:]), text)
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
	header := rr.Header()
	if l.wireSize += dns.Len(rr); l.wireSize > maxSize {
		return fmt.Errorf("the zone's records are larger than the limit of %d MiB", maxSize>>20)
	}
	if header.Rrtype == dns.TypeNSEC3 || header.Rrtype == dns.TypeNSEC3PARAM {
		return errors.New("NSEC3 is not supported; sign the zone with NSEC")
	}
	data, err := pack(rr, l.room)
	switch soa, isSOA := rr.(*dns.SOA); {
	case err != nil:
		l.warnf("the %s record of %.100q is skipped: %v", dns.Type(header.Rrtype), header.Name, err)
	case !isSOA:
		l.builder.add(header, data)
	case l.soa == nil, l.soa.Hdr.Name != l.origin && header.Name == l.origin:
		l.soa = soa
	}
	return nil
}

func (l *loader) warnf(format string, args ...any) {
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, l.path+": "+fmt.Sprintf(format, args...))
	}
}
