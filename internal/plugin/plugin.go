// Package plugin is what a directive needs to become part of a server. Each directive has a package below this one.
//
// A directive comes to life in two steps. Parse reads and checks its lines, and may read files, but opens no socket
// and starts nothing: it is all that "keeldns check" runs. The Builder that it returns makes the running stage.
package plugin

import (
	"cmp"
	"crypto/tls"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// Directive is an entry in the table of what a Corefile may hold.
type Directive struct {
	Name string
	// Repeats allows more than one in a server block.
	Repeats bool
	// Parse is called once for each server block that has the directive. It may return nil if it only fills in the
	// block's Settings.
	Parse func(s *Setup) Builder
}

// Builder makes a stage that passes what it does not answer to next. One that takes no part in queries returns next.
// The stages of a block are built from last to first, and a Builder may be called more than once.
type Builder func(env *Env, next pipeline.Handler) (pipeline.Handler, error)

// Setup is a directive's view of its server block.
type Setup struct {
	// Lines has an entry for each use of the directive in the block, so at least one. What Parse leaves unread of
	// them is reported as an error.
	Lines []*corefile.Args
	// Block is all of the server block, for warnings about how directives combine.
	Block *corefile.Block
	// Zones and Ports are the block's.
	Zones    dnsname.Zones
	Ports    []uint16
	Settings *Settings
	// Source is where Parse reads files.
	Source corefile.Source

	used map[string]bool
}

// Line is the directive's first line: its only one, unless it Repeats.
func (s *Setup) Line() *corefile.Args { return s.Lines[0] }

// Path resolves a file name against the root directive.
func (s *Setup) Path(name string) string {
	if filepath.IsAbs(name) || s.Settings.Root == "" {
		return name
	}
	return filepath.Join(s.Settings.Root, name)
}

// Has reports whether the server block uses a directive.
func (s *Setup) Has(directive string) bool {
	if s.used == nil {
		s.used = map[string]bool{}
		for _, d := range s.Block.Directives {
			s.used[d.Name] = true
		}
	}
	return s.used[directive]
}

// Settings is what directives say about their server block or the process, rather than about queries.
// Zero values mean the defaults.
type Settings struct {
	// Root is the folder that relative file names start from.
	Root string
	// Addresses is where to listen; nil for everywhere.
	Addresses []netip.Addr
	// Sockets is the number of UDP sockets for each address.
	Sockets int
	// CountShed exports the UDP replies that the system would not take.
	CountShed bool
	// TLS is for keys with the scheme tls://.
	TLS *tls.Config
	// ReadTimeout bounds the wait for a connection's first query, IdleTimeout for later ones, and WriteTimeout for
	// the client to take a reply.
	ReadTimeout, WriteTimeout, IdleTimeout time.Duration
	// MaxTCPQueries closes a connection after so many queries.
	MaxTCPQueries int

	// View names the block, and Filter says which queries it takes. See pipeline.Site.
	View   string
	Filter func(q *pipeline.Query) bool
	// AnyClass lets in queries of classes other than IN.
	AnyClass bool

	// Debug turns on debug lines in the log, and Stacktrace the stack of a panic.
	Debug, Stacktrace bool
	// Lameduck is how long to go on serving after SIGTERM.
	Lameduck time.Duration
	// ReloadEvery is how often to look for a changed Corefile.
	ReloadEvery time.Duration
}

// Merge takes on what another block says about a listener or the process that the two share. As in CoreDNS, a later
// block's value counts over an earlier one's.
func (s *Settings) Merge(later *Settings) {
	s.Sockets, s.TLS = cmp.Or(later.Sockets, s.Sockets), cmp.Or(later.TLS, s.TLS)
	s.ReadTimeout, s.WriteTimeout = cmp.Or(later.ReadTimeout, s.ReadTimeout), cmp.Or(later.WriteTimeout, s.WriteTimeout)
	s.IdleTimeout, s.MaxTCPQueries = cmp.Or(later.IdleTimeout, s.IdleTimeout), cmp.Or(later.MaxTCPQueries, s.MaxTCPQueries)
	s.CountShed, s.Debug, s.Stacktrace = s.CountShed || later.CountShed, s.Debug || later.Debug, s.Stacktrace || later.Stacktrace
	s.Lameduck, s.ReloadEvery = max(later.Lameduck, s.Lameduck), cmp.Or(later.ReloadEvery, s.ReloadEvery)
}
