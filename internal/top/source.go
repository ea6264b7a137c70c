package top

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/traffic"
)

const (
	// lateAfter is how long a server may be silent before Reports do without it. Its connection gets longer.
	lateAfter = 3 * inspect.FrameEvery
	// longestRest bounds the time between tries at a server that goes on failing, such as one that is no keeldns.
	longestRest = 5 * time.Minute
)

// source is one server, and what it has told lately.
type source struct {
	fleet.Server
	// about is zero unless the server is being watched.
	about  inspect.About
	frames []traffic.Frame
	// trouble is why it is not being watched. Without either, it is being connected to.
	trouble error
	// followed says that a goroutine is at it, perhaps only to try again.
	followed bool
	// awaited is since when it owes an answer or a frame, and failing since when it has given none. Either may be zero.
	awaited, failing clock.Instant
	retryAt          clock.Instant
}

func (s source) watched() bool    { return s.about.Process != "" }
func (s source) connecting() bool { return !s.watched() && s.trouble == nil }

func (s *source) seconds() (seconds float64) {
	for _, frame := range s.frames {
		seconds += frame.Lasted.Seconds()
	}
	return seconds
}

// has reports whether an address is the server's own. An agent's node asks from the address that it asks at, which every
// other node has too.
func (s *source) has(address netip.Addr) bool {
	return address == s.To || address.IsLoopback() || slices.Contains(s.about.Addresses, address)
}

// add keeps the last so many frames, in a new list since Reports share the old one.
func (s *source) add(frame traffic.Frame, keep int, now clock.Instant) {
	s.frames = slices.Concat(s.frames[max(0, len(s.frames)+1-keep):], []traffic.Frame{frame})
	s.awaited, s.failing = now, 0
}

// lose rests a server for as long as it has been failing.
func (s *source) lose(why error, now clock.Instant) {
	failing := cmp.Or(s.failing, now)
	*s = source{Server: s.Server, trouble: why, failing: failing, retryAt: now.Add(min(now.Sub(failing), longestRest))}
}

// asOf leaves out what a late server has told, which would pass for its present traffic. While others are still
// opening, one that has yet to is taken to wait for the API server, and is not late.
func (s source) asOf(now, lastOpened clock.Instant) source {
	since := s.awaited
	if s.connecting() {
		since = max(since, lastOpened)
	}
	if s.trouble == nil && s.awaited != 0 && now.Sub(since) > lateAfter {
		s.about, s.frames, s.trouble = inspect.About{}, nil, fleet.ErrSilent
	}
	return s
}

// troubles has a line for each kind of reason why servers are not being watched.
func troubles(sources []source) (lines []string) {
	particulars := regexp.MustCompile(`[\w.-]*\d[\w.-]*`) // Addresses and the names of nodes would give each pod a line.
	byKind, reasons := map[string][]string{}, map[string]string{}
	for _, s := range sources {
		if s.trouble != nil {
			reason, _, _ := strings.Cut(s.trouble.Error(), "\n")
			kind := particulars.ReplaceAllString(strings.ReplaceAll(reason, s.Name, ""), "")
			if byKind[kind] = append(byKind[kind], s.Name); reasons[kind] == "" {
				reasons[kind] = reason
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		names := byKind[kind]
		if len(names) > 1 {
			names[0] += fmt.Sprintf(" and %d more", len(names)-1)
		}
		lines = append(lines, fmt.Sprintf("not watching %s: %s", names[0], reasons[kind]))
	}
	return lines
}
