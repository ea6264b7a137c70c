package hosts

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/keeldns/keeldns/internal/dnsname"
)

const (
	maxName  = 254 // With the final dot.
	maxLabel = 63
	// maxWarnings keeps a file of another kind from filling the log.
	maxWarnings = 10
)

// parser reads the lines of hosts(5) into a table.
type parser struct {
	tableBuilder
	zones dnsname.Zones // Other names are left out.
	sound int           // Names read, those of other zones included.
}

// file reads a whole file, and returns what is wrong with its lines.
func (p *parser) file(path, text string) (warnings []string) {
	number, odd := 0, 0
	for line := range strings.Lines(text) {
		number++
		if err := p.line(line); err != nil {
			if odd++; odd <= maxWarnings {
				warnings = append(warnings, fmt.Sprintf("%s:%d: %v", path, number, err))
			}
		}
	}
	if odd > maxWarnings {
		warnings = append(warnings, fmt.Sprintf("%s: %d more lines are wrong", path, odd-maxWarnings))
	}
	return warnings
}

// line reads what is sound of one line, and returns the first thing that is not.
func (p *parser) line(line string) (err error) {
	line, _, _ = strings.Cut(line, "#")
	var (
		address netip.Addr
		named   bool
	)
	for word := range strings.FieldsSeq(line) {
		if !address.IsValid() {
			// Files that were joined with cat have byte order marks in their midst.
			if word = strings.TrimPrefix(word, "\ufeff"); word == "" {
				continue
			}
			withoutZone, _, _ := strings.Cut(word, "%")
			if address, err = netip.ParseAddr(withoutZone); err != nil {
				return fmt.Errorf("%.64q is not an IP address, so the line is skipped", word)
			}
			continue
		}
		named = true
		if name := dnsname.Canonical(word); isHostName(name) {
			if p.sound++; p.zones.Contain(name) {
				p.add(name, address)
			}
		} else if err == nil {
			err = fmt.Errorf("%.64q is not a host name, so it is skipped", word)
		}
	}
	if address.IsValid() && !named {
		return fmt.Errorf("%s has no name, so the line is skipped", address)
	}
	return err
}

// isHostName reports whether a canonical name is made of letters, digits, hyphens and underscores, after any "*.".
func isHostName(name string) bool {
	labels, length := strings.TrimPrefix(name, "*."), 0
	for _, c := range []byte(labels) {
		switch {
		case c == '.' && 0 < length && length <= maxLabel:
			length = 0
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '-', c == '_':
			length++
		default:
			return false
		}
	}
	return labels != "" && len(name) <= maxName
}
