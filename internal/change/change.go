// Package change lets an answer find out that the data behind it has changed.
//
// A reader calls Watch before it reads the data, and a writer calls Fire after it has written. An answer that raced
// with a write is then stale from birth, so it does no harm to store it late.
package change

import "sync/atomic"

// Signal stands for some data that can change. The zero Signal is ready for use. Unrelated data may share a Signal,
// at the price of answers that are made again without need.
type Signal struct{ version atomic.Uint32 }

// Watch returns a Dependency that holds until the next Fire.
func (s *Signal) Watch() Dependency { return Dependency{s, s.version.Load()} }

// Fire ends every Dependency taken so far.
func (s *Signal) Fire() { s.version.Add(1) }

// Dependency is one version of a Signal's data.
type Dependency struct {
	signal  *Signal
	version uint32
}

// Holds reports whether the data is still as it was.
func (d Dependency) Holds() bool { return d.signal.version.Load() == d.version }
