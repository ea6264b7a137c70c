package replies

import "github.com/keeldns/keeldns/internal/clock"

// Trim drops the replies that have ended. Otherwise they stay until their room is needed.
func (t *Table) Trim(now clock.Instant) {
	t.entries.DeleteFunc(func(s *stored) bool { return !s.current(now) })
}

// Trim frees the jobs, with their stacks, that a burst has left. The Engine makes new ones as it needs them.
func (e *Engine) Trim() { e.Close() }
