package cluster

import (
	"hash/maphash"
	"iter"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Store is one view of a cluster. It is safe for concurrent use.
type Store struct {
	scope   Scope
	signals signals
	freshness
	changes   atomic.Uint64
	changedAt atomic.Int64 // In Unix seconds, and only for what a zone transfer shows.

	// writing is held by whoever changes the Store or walks all of it. Readers never wait for it.
	writing sync.Mutex
	packer  packer
	lists   [kinds]uint32 // How many lists of each kind have begun.
	diff    map[Endpoint]int

	// mu guards the rest. A writer holds it for one object at a time.
	mu       sync.RWMutex
	entries  [kinds]map[Key]*entry
	slicesOf [kinds]map[Key][]*entry // For Services and ServiceImports. A list is replaced, never changed.

	clusterIPs, externalIPs, endpointIPs, podIPs addressIndex
}

type entry struct {
	record fields
	listed uint32 // The latest list that it was in. Guarded by Store.writing.
}

func (e *entry) key() Key {
	record := e.record
	return Key(record.next())
}

func compareKeys(a, b *entry) int { return strings.Compare(string(a.key()), string(b.key())) }

// NewStore returns an empty Store.
func NewStore(scope Scope) *Store {
	s := &Store{scope: scope, packer: packer{scope: scope}, diff: map[Endpoint]int{}}
	s.signals.seed = maphash.MakeSeed()
	s.start(scope.Kinds(), &s.signals.state)
	s.changedAt.Store(s.Created().Unix())
	for kind := range kinds {
		s.entries[kind], s.slicesOf[kind] = map[Key]*entry{}, map[Key][]*entry{}
	}
	return s
}

// Scope is what the Store holds.
func (s *Store) Scope() Scope { return s.scope }

// Changes counts the changes so far.
func (s *Store) Changes() uint64 { return s.changes.Load() }

// Put adds or replaces an object. If nothing that DNS shows is new, it allocates nothing and signals nothing.
func (s *Store) Put(o *Object) {
	s.writing.Lock()
	defer s.writing.Unlock()
	old := s.entries[o.Kind][Key(s.packer.keyOf(o))]
	switch record := s.packer.pack(o); {
	case record == nil:
		s.replace(o.Kind, old, nil)
	case old != nil && string(old.record) == string(record):
		old.listed = s.lists[o.Kind]
	default:
		s.replace(o.Kind, old, &entry{fields(record), s.lists[o.Kind]})
	}
}

// Delete removes the object with o's kind, namespace and name.
func (s *Store) Delete(o *Object) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.replace(o.Kind, s.entries[o.Kind][Key(s.packer.keyOf(o))], nil)
}

// BeginList announces that all objects of a kind will be Put. They are merged in as they come, so that a list takes
// no memory beside the Store. A list that fails is simply never ended.
func (s *Store) BeginList(kind Kind) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.lists[kind]++
}

// EndList removes what was not Put since BeginList. Once every kind has been listed, the Store is Live.
func (s *Store) EndList(kind Kind) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for _, e := range s.entries[kind] {
		if e.listed != s.lists[kind] {
			s.replace(kind, e, nil)
		}
	}
	s.markListed(kind)
}

// replace puts one entry in the place of another. Either may be nil.
func (s *Store) replace(kind Kind, old, fresh *entry) {
	if old == nil && fresh == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A reader notes a version and then takes the lock, so under the lock the order of firing and changing is free.
	s.signal(kind, old, fresh)
	s.link(kind, old, fresh)
	s.changes.Add(1)
	if kind != Pods {
		s.changedAt.Store(time.Now().Unix())
		s.signals.anything.Fire()
	}
}

// link brings the maps and indexes up to date.
func (s *Store) link(kind Kind, old, fresh *entry) {
	if old != nil {
		delete(s.entries[kind], old.key())
		s.index(kind, old, (*addressIndex).remove)
	}
	if fresh != nil {
		s.entries[kind][fresh.key()] = fresh
		s.index(kind, fresh, (*addressIndex).add)
	}
	if kind == EndpointSlices {
		before, after := sliceIn(recordOf(old)), sliceIn(recordOf(fresh))
		s.indexEndpoints(old, before, fresh, after)
		s.move(Services, old, before.Service, fresh, after.Service)
		s.move(ServiceImports, old, before.Import, fresh, after.Import)
	}
}

func recordOf(e *entry) fields {
	if e == nil {
		return ""
	}
	return e.record
}

// index adds or removes the addresses of a Service or a Pod.
func (s *Store) index(kind Kind, e *entry, apply func(*addressIndex, netip.Addr, *entry)) {
	each := func(index *addressIndex, hosts Hosts) {
		for host := range hosts.All() {
			apply(index, host.Address, e)
		}
	}
	switch kind {
	case Services:
		service := serviceIn(e.record)
		each(&s.clusterIPs, service.ClusterIPs)
		each(&s.externalIPs, service.External)
	case Pods:
		each(&s.podIPs, podIn(e.record).Addresses)
	}
}

// indexEndpoints hands over the addresses that two versions of a slice have in the same place, which is most of them.
func (s *Store) indexEndpoints(old *entry, before Slice, fresh *entry, after Slice) {
	indexed := func(slice Slice) fields {
		if slice.Service == "" {
			return ""
		}
		return fields(slice.Endpoints)
	}
	for going, coming := indexed(before), indexed(after); going != "" || coming != ""; {
		if gone, come := going.endpoint().Address, coming.endpoint().Address; gone == come {
			s.endpointIPs.handOver(gone, old, fresh)
		} else {
			s.endpointIPs.remove(gone, old)
			s.endpointIPs.add(come, fresh)
		}
	}
}

// move takes a slice from one Service and gives its successor to the same or another. Either key may be empty.
func (s *Store) move(kind Kind, old *entry, from Key, fresh *entry, to Key) {
	lists := s.slicesOf[kind]
	if from != "" {
		list := slices.DeleteFunc(slices.Clone(lists[from]), func(e *entry) bool { return e == old })
		s.setSlices(kind, from, list)
		if len(list) == 0 && to != from {
			s.signals.ofName(occupancyTopic, from).Fire()
		}
	}
	if to != "" {
		list := lists[to]
		if len(list) == 0 && to != from {
			s.signals.ofName(occupancyTopic, to).Fire()
		}
		at, _ := slices.BinarySearchFunc(list, fresh, compareKeys)
		s.setSlices(kind, to, slices.Concat(list[:at], []*entry{fresh}, list[at:]))
	}
}

func (s *Store) setSlices(kind Kind, key Key, list []*entry) {
	s.signals.ofName(endpointsTopic, key).Fire()
	if len(list) == 0 {
		delete(s.slicesOf[kind], key)
	} else {
		s.slicesOf[kind][Key(strings.Clone(string(key)))] = list // The key must not keep a whole record alive.
	}
}

// Records ranges over all objects as they are now, in the form that Restore takes.
func (s *Store) Records() iter.Seq2[Kind, string] {
	var all [kinds][]*entry
	s.writing.Lock()
	for kind := range kinds {
		all[kind] = s.collect(kind)
	}
	s.writing.Unlock()
	return func(yield func(Kind, string) bool) {
		for kind := range kinds {
			for _, e := range all[kind] {
				if !yield(kind, string(e.record)) {
					return
				}
			}
		}
	}
}

// collect must be called with writing held.
func (s *Store) collect(kind Kind) []*entry {
	all := make([]*entry, 0, len(s.entries[kind]))
	for _, e := range s.entries[kind] {
		all = append(all, e)
	}
	return all
}

// Restore fills a new Store with the records of one with the same Scope. It stops at anything that cannot be such a
// record, and then reports false. It signals nothing, so call it before there are readers.
func (s *Store) Restore(records iter.Seq2[Kind, string]) bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, index := range []*addressIndex{&s.clusterIPs, &s.externalIPs, &s.endpointIPs, &s.podIPs} {
		index.v4.batching, index.v6.batching = true, true
		defer index.v4.endBatch()
		defer index.v6.endBatch()
	}
	for kind, record := range records {
		e := &entry{record: fields(record)}
		if !slices.Contains(s.wanted, kind) || e.key() == "" || s.entries[kind][e.key()] != nil {
			return false
		}
		s.link(kind, nil, e)
	}
	return true
}
