package change

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestFireEndsEarlierDependenciesOnly(t *testing.T) {
	var s Signal
	s.Fire()
	before := s.Watch()
	if !before.Holds() || before != s.Watch() {
		t.Fatal("a dependency ended without a Fire")
	}
	if s.Fire(); before.Holds() || !s.Watch().Holds() {
		t.Error("Fire did not part the old from the new")
	}
}

func TestASignalKeepsItsFirstEcho(t *testing.T) {
	var (
		s             Signal
		first, second atomic.Uint32
	)
	if s.Watch().Echo(&first) != &first || s.Watch().Echo(&second) != &first {
		t.Fatal("the echo moved")
	}
	if s.Fire(); first.Load() != 1 || second.Load() != 0 {
		t.Errorf("the words are %d and %d", first.Load(), second.Load())
	}
}

func TestAnEchoMissesNoFireThatRacesWithIt(t *testing.T) {
	for range 5000 {
		var (
			s      Signal
			word   atomic.Uint32
			firing sync.WaitGroup
		)
		d := s.Watch()
		firing.Go(s.Fire)
		seen := d.Echo(&word).Load()
		held := d.Holds()
		if firing.Wait(); held && word.Load() == seen {
			t.Fatal("the word still vouches for data that has changed")
		}
	}
}
