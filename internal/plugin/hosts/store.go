package hosts

import (
	"fmt"
	"sync"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/memo"
	"github.com/keeldns/keeldns/internal/plugin"
	"github.com/keeldns/keeldns/internal/textfile"
)

// maxSize holds some two million lines, more than the largest block lists have.
const maxSize = 64 << 20

// tables has those in use, by a digest of all that went into them.
type tables = memo.Memo[textfile.Digest, table]

// store holds the entries of the file and of the Corefile.
type store struct {
	source    corefile.Source
	parsed    *tables
	path      string
	inline    []string
	zones     dnsname.Zones
	noReverse bool

	loading sync.Mutex
	table   plugin.Live[*table]
}

// load reads the file. If that fails the entries stay as they were, which at first is the inline ones alone.
func (s *store) load() (warnings []string, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	text, err := s.source.Read(s.path, maxSize)
	serving := s.table.Peek() != nil
	if serving && err != nil {
		return nil, err
	}
	t := s.parse(text)
	if serving && t.unsound {
		return t.warnings, fmt.Errorf("%s has wrong lines and no sound one", s.path)
	}
	if t != s.table.Peek() {
		s.table.Store(t)
	}
	return t.warnings, err
}

// parse gives the table for the file's text. One that is in use already, as by the last Corefile, is shared.
func (s *store) parse(text string) *table {
	key := textfile.DigestOf(fmt.Sprintf("%q %q %q %t ", s.path, s.inline, s.zones, s.noReverse), text)
	if t := s.parsed.Find(key); t != nil {
		return t
	}
	p := parser{zones: s.zones}
	warnings := p.file(s.path, text)
	unsound := p.sound == 0 && len(warnings) > 0
	for _, line := range s.inline {
		_ = p.line(line) // Reported with the Corefile.
	}
	t := p.build(!s.noReverse)
	t.warnings, t.unsound = warnings, unsound
	s.parsed.Note(key, t)
	return t
}
