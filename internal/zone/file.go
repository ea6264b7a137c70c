package zone

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/textfile"
)

// Options are the settings that the file and auto directives share.
type Options struct {
	// Reload is how often to look for changes; zero for never.
	Reload time.Duration
	// ByMtime takes a changed file even if its serial is the same.
	ByMtime     bool
	Fallthrough dnsname.Zones
}

// DefaultOptions returns the Options of a directive without a block.
func DefaultOptions() Options { return Options{Reload: time.Minute} }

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

	mu     sync.Mutex
	zone   *Zone
	digest uint32
	path   string
	stamps map[string]textfile.Stamp
	// unreadable is why the file could not be opened at the last try. That can pass without a change to the file.
	unreadable string
}

// NewFile returns a File that has no zone until Read succeeds.
func NewFile(source corefile.Source, origin string, options Options) *File {
	return &File{Origin: origin, source: source, byMtime: options.ByMtime}
}

// Zone returns the zone, or nil.
func (f *File) Zone() *Zone {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.zone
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
	l := newLoader(f.source, path, f.Origin)
	err = l.load()
	told := f.unreadable
	f.path, f.stamps, f.unreadable = path, l.stamps, ""
	if Unreadable(err) {
		if f.unreadable = err.Error(); f.unreadable == told {
			return nil, nil
		}
	}
	switch {
	case err != nil:
		return nil, err
	case f.zone != nil && !f.byMtime && l.zone.soa.Serial == f.zone.soa.Serial:
		if l.digest.Sum32() == f.digest {
			return nil, nil
		}
		return []string{fmt.Sprintf("%s has changed, but is not loaded until its serial, %d, changes too", path, f.zone.soa.Serial)}, nil
	}
	f.zone, f.digest = l.zone, l.digest.Sum32()
	return l.warnings, nil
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
