// Package memo finds values again that are dear to make, for as long as something else keeps them alive. That is how a
// reload takes over the files that the serving Corefile has parsed.
package memo

import (
	"maps"
	"sync"
	"weak"
)

// Memo is safe for concurrent use. The zero value is empty, and a nil one remembers nothing.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	values  map[K]weak.Pointer[V]
	sweepAt int
}

// Find returns the value last noted for the key, or nil.
func (m *Memo[K, V]) Find(key K) *V {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key].Value()
}

// Note remembers a value, which must not change any more.
func (m *Memo[K, V]) Note(key K, value *V) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[K]weak.Pointer[V]{}
	}
	if len(m.values) >= m.sweepAt {
		maps.DeleteFunc(m.values, func(_ K, p weak.Pointer[V]) bool { return p.Value() == nil })
		m.sweepAt = 2 * len(m.values)
	}
	m.values[key] = weak.Make(value)
}
