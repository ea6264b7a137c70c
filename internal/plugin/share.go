package plugin

import (
	"context"
	"sync"
)

type sharing struct {
	mu     sync.Mutex
	things map[any]*sharedThing
}

type sharedThing struct {
	value any
	users int
	stop  func()
}

// Share returns the one value that the process has for a key, such as a watch on a cluster. It is made on first use,
// and lasts across server blocks and reloads for as long as some Generation has asked for it. If open returns a run
// function, that is run in the background, and must return when its ctx ends. Give keys a type of their own, and do
// not call Share from open.
func Share[K comparable, V any](env *Env, key K, open func() (value V, run func(ctx context.Context), err error)) (V, error) {
	s := &env.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	thing := s.things[key]
	if thing == nil {
		value, run, err := open()
		if err != nil {
			return value, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		if run != nil {
			running.Go(func() { run(ctx) })
		}
		thing = &sharedThing{value: value, stop: func() {
			cancel()
			running.Wait()
		}}
		if s.things == nil {
			s.things = map[any]*sharedThing{}
		}
		s.things[key] = thing
	}
	thing.users++
	env.OnEnd(func() { s.release(key, thing) })
	return thing.value.(V), nil
}

func (s *sharing) release(key any, thing *sharedThing) {
	s.mu.Lock()
	thing.users--
	last := thing.users == 0
	if last {
		delete(s.things, key)
	}
	s.mu.Unlock()
	if last {
		thing.stop()
	}
}
