package zone

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/memo"
	"github.com/keeldns/keeldns/internal/textfile"
)

// Options are the settings that the file and auto directives share.
type Options struct {
	// Reload is how often to look for changes; zero for never.
	Reload time.Duration
	// ByMtime takes a changed file even if its serial is the same.
	ByMtime     bool
	Fallthrough dnsname.Zones
	// Parsed may be nil.
	Parsed *Parsed
}

// Parsed has the zones that are in use, so that the next Corefile need not parse them again.
type Parsed = memo.Memo[place, version]

type place struct{ path, origin string }

// DefaultOptions returns the Options of a directive without a block.
func DefaultOptions(parsed *Parsed) Options { return Options{Reload: time.Minute, Parsed: parsed} }

// Readers returns what reads a directive's block into o.
func (o *Options) Readers() corefile.Options {
	return corefile.Options{
		"reload":          func(option *corefile.Args) { o.Reload = option.Duration("the interval", 0) },
		"reload_by_mtime": func(*corefile.Args) { o.ByMtime = true },
		"fallthrough":     func(option *corefile.Args) { o.Fallthrough = option.Fallthrough() },
		"upstream": func(option *corefile.Args) {
			option.Rest()
			option.Warnf("the targets of aliases are always resolved through the server itself").Hint("delete the line")
		},
	}
}

// File is the last good version of a zone in a master file.
type File struct {
	Origin string

	source  corefile.Source
	byMtime bool
	parsed  *Parsed

	mu      sync.Mutex
	current *version
	path    string
	stamps  map[string]textfile.Stamp
	// unreadable is why the file could not be opened at the last try. That can pass without a change to the file.
	unreadable string
}

// NewFile returns a File that has no zone until Read succeeds.
func NewFile(source corefile.Source, origin string, options Options) *File {
	return &File{Origin: origin, source: source, byMtime: options.ByMtime, parsed: options.Parsed, current: new(version)}
}

// Zone returns the zone, or nil.
func (f *File) Zone() *Zone {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current.zone
}

// Path is what Read was last given.
func (f *File) Path() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.path
}

// Read takes the version that is at path now, if it is sound and new. It tells of each problem once.
func (f *File) Read(path string) (warnings []string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if path == f.path && f.unreadable == "" && f.unchanged() {
		return nil, nil
	}
	v, stamps, err := f.load(path)
	told := f.unreadable
	f.path, f.stamps, f.unreadable = path, stamps, ""
	if Unreadable(err) {
		if f.unreadable = err.Error(); f.unreadable == told {
			return nil, nil
		}
	}
	switch old := f.current; {
	case err != nil:
		return nil, err
	case old.zone != nil && !f.byMtime && v.zone.soa.Serial == old.zone.soa.Serial:
		if v.digest == old.digest {
			return nil, nil
		}
		return []string{fmt.Sprintf("%s has changed, but is not loaded until its serial, %d, changes too", path, old.zone.soa.Serial)}, nil
	}
	f.current = v
	return v.warnings, nil
}

func (f *File) load(path string) (*version, map[string]textfile.Stamp, error) {
	key := place{path, f.Origin}
	if earlier := f.parsed.Find(key); earlier != nil {
		if l := newLoader(f.source, path, f.Origin); l.repeats(earlier) {
			return earlier, l.stamps, nil
		}
	}
	l := newLoader(f.source, path, f.Origin)
	if err := l.load(); err != nil {
		return nil, l.stamps, err
	}
	v := new(l.version) // A copy, which does not keep the loader alive.
	f.parsed.Note(key, v)
	return v, l.stamps, nil
}

func (f *File) unchanged() bool {
	for path, stamp := range f.stamps {
		if !stamp.Equal(textfile.StampOf(path)) {
			return false
		}
	}
	return true
}

// Unreadable reports whether Read failed on the way to the file, rather than on what it holds.
func Unreadable(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}
