package hosts

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
)

// maxSize holds some two million lines, more than the largest block lists have.
const maxSize = 64 << 20

// store holds the entries of the file and of the Corefile.
type store struct {
	source    corefile.Source
	path      string
	inline    []string
	zones     dnsname.Zones
	noReverse bool

	loading sync.Mutex
	table   atomic.Pointer[table]
	changed change.Signal
}

// load reads the file. If that fails the entries stay as they were, which at first is the inline ones alone.
func (s *store) load() (warnings []string, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	text, err := s.source.Read(s.path, maxSize)
	p := parser{zones: s.zones}
	warnings = p.file(s.path, text)
	if s.table.Load() != nil {
		if err != nil {
			return nil, err
		}
		if p.sound == 0 && len(warnings) > 0 {
			return warnings, fmt.Errorf("%s has wrong lines and no sound one", s.path)
		}
	}
	for _, line := range s.inline {
		_ = p.line(line) // Reported with the Corefile.
	}
	s.table.Store(p.build(!s.noReverse))
	s.changed.Fire()
	return warnings, err
}
