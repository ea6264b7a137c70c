package zone

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/change"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/plugin"
)

var errNotLoaded = errors.New("the zone's file has not been loaded")

// Server is a stage that serves a changing set of zones.
type Server struct {
	// Rules gives the line of each zone, where a directive has several. Set it while building.
	Rules map[string]pipeline.Rule

	name      string
	scope     dnsname.Zones
	fallZones dnsname.Zones
	next      pipeline.Handler
	last      bool // No stage follows.
	log       logging.Logger
	onChange  func(origin string)

	mu      sync.RWMutex
	zones   map[string]*Zone // Nil for one whose file has never been loaded.
	changed change.Signal
}

// NewServer returns a Server without zones, for the named directive. It looks only at names in scope, and passes on
// those in fallZones that their zone does not have.
func NewServer(name string, env *plugin.Env, scope, fallZones dnsname.Zones, next pipeline.Handler) *Server {
	return &Server{
		name: name, scope: scope, fallZones: fallZones, next: next, last: len(env.Later) == 0, log: env.Log,
		onChange: func(string) {}, zones: map[string]*Zone{},
	}
}

// Add serves the version that a File has now, and reports whether that is a change.
func (s *Server) Add(f *File) (changed bool) {
	z := f.Zone()
	s.mu.Lock()
	old, known := s.zones[f.Origin]
	s.zones[f.Origin] = z
	s.mu.Unlock()
	if changed = !known || old != z; changed {
		s.changed.Fire()
	}
	return changed
}

// Remove stops serving a zone.
func (s *Server) Remove(origin string) {
	s.mu.Lock()
	delete(s.zones, origin)
	s.mu.Unlock()
	s.changed.Fire()
}

// Refresh reads a File again, serves what is new, and logs what is wrong.
func (s *Server) Refresh(f *File, path string) {
	warnings, err := f.Read(path)
	for _, warning := range warnings {
		s.log.Warningf("%s", warning)
	}
	if err != nil {
		s.log.Errorf("Zone %s stays as it was: %v", f.Origin, err)
	}
	if z := f.Zone(); z != nil && s.Add(f) {
		s.log.Infof("Loaded zone %s with serial %d from %s", f.Origin, z.soa.Serial, path)
		s.onChange(f.Origin)
	}
}

// Every calls look at each interval, if that is not zero, while the Corefile is served.
func Every(env *plugin.Env, interval time.Duration, look func()) {
	if interval == 0 {
		return
	}
	env.WhenServing(func(ctx context.Context) {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				look()
			case <-ctx.Done():
				return
			}
		}
	})
}

// Watch returns the origins of the zones that are loaded, and has changed called for each new version from then on.
// Call it while building.
func (s *Server) Watch(changed func(origin string)) []string {
	s.onChange = changed
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.zones)), func(origin string) bool { return s.zones[origin] == nil })
}

// closest returns the zone that a query belongs to, or no origin.
func (s *Server) closest(q *pipeline.Query) (origin string, z *Zone) {
	if !s.scope.Contain(q.Name) {
		return "", nil
	}
	q.Reuse.DependOn(&s.changed)
	s.mu.RLock()
	defer s.mu.RUnlock()
	for name := q.Name; ; name = dnsname.Parent(name) {
		if found, ok := s.zones[name]; ok {
			// The DS records of an apex belong to the parent, if that is here too and has them.
			if origin != "" {
				if found != nil && found.node(q.Name).has(dns.TypeDS) {
					return name, found
				}
				break
			}
			if origin, z = name, found; q.Type != dns.TypeDS || name != q.Name {
				break
			}
		}
		if name == "." {
			break
		}
	}
	return origin, z
}

// Serve implements pipeline.Handler.
func (s *Server) Serve(q *pipeline.Query) *pipeline.Answer {
	origin, z := s.closest(q)
	switch {
	case origin == "" && !s.last:
		return s.next.Serve(q)
	case origin == "", !q.WantsInternet(), q.Type == dns.TypeAXFR, q.Type == dns.TypeIXFR:
		return q.Refuse()
	case q.Opcode() == dns.OpcodeNotify: // We are nobody's secondary.
		a := q.Answer(s.name)
		a.Drop = true
		return a
	case z == nil:
		return q.Fail(dns.RcodeServerFailure, errNotLoaded)
	}
	m := z.find(q.Name, q.Type)
	if q.Traced() {
		s.explain(q, origin, m)
	}
	if s.fallZones.Contain(q.Name) && z.leavesOpen(m, q.Type) {
		return s.next.Serve(q)
	}
	if m.outcome == wildcard {
		q.SetMetadata("zone/wildcard", m.owner)
	}
	return z.answer(q, m, s.name)
}

// leavesOpen reports whether the file says nothing of a name. The SOA and NS records that every zone must have do not
// count, so that a zone which overrides a few names need not repeat the addresses of its apex.
func (z *Zone) leavesOpen(m match, qtype uint16) bool {
	if m.outcome == exists && m.owner == z.origin {
		return !m.node.has(qtype) && len(m.node) == 1+len(m.node.set(dns.TypeNS))
	}
	return m.outcome == missing || m.outcome == exists && len(m.node) == 0
}

// Zone implements plugin.ZoneSource.
func (s *Server) Zone(q *pipeline.Query) (*dns.SOA, iter.Seq[dns.RR], error) {
	switch origin, z := s.closest(q); {
	case origin != q.Name:
		return nil, nil, nil
	case z == nil:
		return nil, nil, errNotLoaded
	default:
		return new(*z.soa), z.contents, nil
	}
}
