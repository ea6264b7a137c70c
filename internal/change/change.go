// Package change lets an answer find out that the data behind it has changed.
//
// A reader calls Watch before it reads the data, and a writer calls Fire after it has written. An answer that raced
// with a write is then stale from birth, so it does no harm to store it late.
package change

import "sync/atomic"

// Signal stands for some data that can change. The zero Signal is ready for use. Unrelated data may share a Signal,
// at the price of answers that are made again without need.
type Signal struct {
	// state is made by the first Watch, since a cluster has tens of thousands of Signals and most are never watched.
	state atomic.Pointer[state]
}

type state struct {
	version atomic.Uint32
	echo    atomic.Pointer[atomic.Uint32]
}

// Watch returns a Dependency that holds until the next Fire.
func (s *Signal) Watch() Dependency {
	if s.state.Load() == nil {
		s.state.CompareAndSwap(nil, new(state))
	}
	watched := s.state.Load()
	return Dependency{watched, watched.version.Load()}
}

// Fire ends every Dependency taken so far.
func (s *Signal) Fire() {
	if watched := s.state.Load(); watched != nil {
		watched.version.Add(1)
		if echo := watched.echo.Load(); echo != nil {
			echo.Add(1)
		}
	}
}

// Dependency is one version of a Signal's data.
type Dependency struct {
	signal  *state
	version uint32
}

// Holds reports whether the data is still as it was.
func (d Dependency) Holds() bool { return d.signal.version.Load() == d.version }

// Echo returns the word that each Fire of the Signal raises before it returns, for a reader that cannot call Holds,
// such as the kernel. A Signal that has none takes the spare, for good. A value that is read from the word before
// a successful Holds stands for the Dependency.
func (d Dependency) Echo(spare *atomic.Uint32) *atomic.Uint32 {
	if d.signal.echo.Load() == nil {
		d.signal.echo.CompareAndSwap(nil, spare)
	}
	return d.signal.echo.Load()
}
