package server

import "github.com/keeldns/keeldns/internal/clock"

// trimmer is a stage that keeps answers.
type trimmer interface{ Trim(now clock.Instant) }

// Trim lets go of memory that can no longer serve a query: answers that have ended, and what a burst has left idle.
func (s *Server) Trim() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := clock.Now()
	s.engine.Trim()
	s.current.table.Trim(now)
	for _, stage := range s.current.Stages {
		if t, ok := stage.Handler.(trimmer); ok {
			t.Trim(now)
		}
	}
}
