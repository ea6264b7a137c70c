package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/keeldns/keeldns/internal/change"
)

var everything = Scope{Endpoints: true, Pods: true, Imports: true, PodNames: true, Zones: true, PodLabels: true}

type dependencies []change.Dependency

func (d *dependencies) DependOn(signal *change.Signal) { *d = append(*d, signal.Watch()) }

func (d *dependencies) hold() bool {
	return !slices.ContainsFunc(*d, func(d change.Dependency) bool { return !d.Holds() })
}

var ip = netip.MustParseAddr

func service(name, address string) *Object {
	return &Object{Kind: Services, Namespace: "shop", Name: name, Addresses: []netip.Addr{ip(address)}, Ports: []Port{{"http", "TCP", 80}}}
}

func slice(name, owner string, addresses ...string) *Object {
	o := &Object{Kind: EndpointSlices, Namespace: "shop", Name: name, Labels: []Label{{ServiceLabel, owner}}}
	for _, address := range addresses {
		o.Endpoints = append(o.Endpoints, Endpoint{Host: Host{Address: ip(address)}, Pod: "pod-" + address[len(address)-1:]})
	}
	return o
}

var (
	someNames      = []string{"a", "b", "c"}
	someNamespaces = []string{"x", "y"}
	someAddresses  = []netip.Addr{ip("10.0.0.1"), ip("10.0.0.2"), ip("10.0.1.1"), ip("fd00::1"), ip("fd00::2")}
)

func drawObject(t *rapid.T) *Object {
	name, addresses := rapid.SampledFrom(someNames), rapid.SliceOfNDistinct(rapid.SampledFrom(someAddresses), 0, 3, netip.Addr.String)
	optional := rapid.SampledFrom(append([]string{""}, someNames...))
	o := &Object{
		Kind: Kind(rapid.IntRange(0, int(kinds)-1).Draw(t, "kind")), Name: name.Draw(t, "name"),
		Addresses: addresses.Draw(t, "addresses"), Terminating: rapid.Bool().Draw(t, "terminating"),
		Labels: []Label{{ServiceLabel, optional.Draw(t, "service")}, {ImportLabel, optional.Draw(t, "import")}},
	}
	if o.Kind != Namespaces {
		o.Namespace = rapid.SampledFrom(someNamespaces).Draw(t, "namespace")
	}
	for _, address := range addresses.Draw(t, "others") {
		o.External = append(o.External, Host{Address: address})
		o.Endpoints = append(o.Endpoints, Endpoint{Host: Host{Address: address}, Hostname: optional.Draw(t, "hostname")})
	}
	return o
}

// allReads returns every read that a query can make, over the few names and addresses in use.
func allReads() (reads []func(*Store, Dependent) string) {
	add := func(read func(*Store, Dependent) string) { reads = append(reads, read) }
	for _, name := range someNames {
		add(func(s *Store, d Dependent) string { return fmt.Sprint(s.HasNamespace(d, name)) })
		for _, kind := range []Kind{Services, ServiceImports} {
			for _, namespace := range someNamespaces {
				key := Key(name + "." + namespace)
				add(func(s *Store, d Dependent) string { return fmt.Sprint(s.Service(d, kind, key)) })
				add(func(s *Store, d Dependent) string { return fmt.Sprint(slices.Collect(s.Slices(d, kind, key).All())) })
				add(func(s *Store, d Dependent) string { return fmt.Sprint(s.HasEndpoints(d, kind, key)) })
			}
		}
	}
	for _, address := range someAddresses {
		for _, side := range []Side{Inside, Outside} {
			add(func(s *Store, d Dependent) string { return fmt.Sprint(s.ServicesAt(d, side, address)) })
			add(func(s *Store, d Dependent) string {
				return fmt.Sprint(slices.Sorted(slices.Values(s.NamespacesWithin(d, side, netip.PrefixFrom(address, 24), 1000))))
			})
		}
		add(func(s *Store, d Dependent) string { return fmt.Sprint(s.PodAt(d, address, "")) })
		add(func(s *Store, d Dependent) string {
			names := map[string]bool{}
			for slice := range s.SlicesAt(d, address).All() {
				for endpoint := range slice.Endpoints.All() {
					if endpoint.Address == address {
						names[endpoint.Hostname+"."+string(slice.Service)] = true
					}
				}
			}
			return fmt.Sprint(names)
		})
	}
	return reads
}

func TestHistoryLeavesNoTraceAndEveryChangeIsSignalled(t *testing.T) {
	reads := allReads()
	rapid.Check(t, func(t *rapid.T) {
		store, model := NewStore(everything), map[string]*Object{}
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			before, terms := make([]string, len(reads)), make([]dependencies, len(reads))
			for i, read := range reads {
				before[i] = read(store, &terms[i])
			}
			o := drawObject(t)
			switch id := fmt.Sprint(o.Kind, o.Namespace, o.Name); rapid.IntRange(0, 9).Draw(t, "action") {
			case 0:
				store.BeginList(o.Kind)
				store.Put(o)
				store.EndList(o.Kind)
				maps.DeleteFunc(model, func(_ string, other *Object) bool { return other.Kind == o.Kind })
				model[id] = o
			case 1, 2:
				store.Delete(o)
				delete(model, id)
			default:
				store.Put(o)
				model[id] = o
			}
			for i, read := range reads {
				if after := read(store, Untracked{}); after != before[i] && terms[i].hold() {
					t.Fatalf("%q became %q without a signal", before[i], after)
				}
			}
		}
		fresh, restored := NewStore(everything), NewStore(everything)
		for _, o := range model {
			fresh.Put(o)
		}
		restored.Restore(store.Records())
		for _, read := range reads {
			if want := read(fresh, Untracked{}); read(store, Untracked{}) != want || read(restored, Untracked{}) != want {
				t.Fatalf("got %q and, restored, %q; want %q", read(store, Untracked{}), read(restored, Untracked{}), want)
			}
		}
	})
}

func TestEndpointChurnSparesWhatItDoesNotChange(t *testing.T) {
	store := NewStore(everything)
	store.Put(service("web", "10.96.0.1"))
	store.Put(slice("web-1", "web", "10.0.0.1", "10.0.0.2"))
	var spared, ended dependencies
	store.Service(&spared, Services, "web.shop")
	store.HasEndpoints(&spared, Services, "web.shop")
	store.HasNamespace(&spared, "shop")
	stripe := func(address string) *change.Signal { return store.signals.ofAddress(ownerTopic, ip(address)) }
	if stripe("10.0.0.1") != stripe("10.0.0.2") && stripe("10.0.0.1") != stripe("10.0.0.3") {
		store.SlicesAt(&spared, ip("10.0.0.1"))
	}
	store.Slices(&ended, Services, "web.shop")

	store.Put(slice("web-1", "web", "10.0.0.3", "10.0.0.1"))
	if !spared.hold() || ended.hold() {
		t.Errorf("the Service's reads hold: %t, the slices' read holds: %t", spared.hold(), ended.hold())
	}
}

func TestWhatIsNotNewCostsNothing(t *testing.T) {
	store := NewStore(everything)
	pod := &Object{Kind: Pods, Namespace: "shop", Name: "p", Addresses: []netip.Addr{ip("fd00::1"), ip("10.0.0.1")}}
	objects := []*Object{service("web", "10.96.0.1"), slice(strings.Repeat("long", 20), "web", "10.0.0.1", "fd00::1"), pod}
	put := func() {
		for _, o := range objects {
			store.Put(o)
		}
	}
	put()
	if allocations := testing.AllocsPerRun(10, put); allocations > 0 || store.Changes() != 3 {
		t.Errorf("%v allocations and %d changes", allocations, store.Changes())
	}
	for _, address := range pod.Addresses {
		if allocations := testing.AllocsPerRun(10, func() { store.PodAt(Untracked{}, address, "") }); allocations > 0 {
			t.Errorf("PodAt(%s) made %v allocations", address, allocations)
		}
	}
}

func TestPodAtPrefersOneThatIsNotTerminating(t *testing.T) {
	store, address := NewStore(everything), ip("10.0.0.1")
	store.Put(&Object{Kind: Pods, Namespace: "old", Name: "a", Addresses: []netip.Addr{address}, Terminating: true})
	store.Put(&Object{Kind: Pods, Namespace: "new", Name: "b.c", Addresses: []netip.Addr{address}, Labels: []Label{{"app", "Web"}}})
	pod, _ := store.PodAt(Untracked{}, address, "")
	if app, _ := pod.Label("app"); pod.Name() != "b.c" || pod.Namespace() != "new" || app != "Web" {
		t.Errorf("got %+v", pod)
	}
	if pod, _ := store.PodAt(Untracked{}, address, "old"); pod.Key != "a.old" {
		t.Errorf("in its namespace, got %+v", pod)
	}
}

func TestStates(t *testing.T) {
	store := NewStore(Scope{})
	steps := []struct {
		name string
		do   func()
		want State
	}{
		{"restored", func() { store.MarkRestored(store.Created()) }, Restored},
		{"half listed", func() { store.EndList(Services) }, Restored},
		{"expired", func() { store.Expire() }, Unknown},
		{"listed", func() { store.EndList(Namespaces) }, Live},
		{"too late to expire", func() { store.Expire() }, Live},
		{"listed again", func() { store.EndList(Namespaces) }, Live},
	}
	for _, step := range steps {
		var terms dependencies
		before := store.State(&terms)
		step.do()
		if got := store.State(Untracked{}); got != step.want || terms.hold() != (got == before) {
			t.Errorf("%s: state %d, signalled %t", step.name, got, !terms.hold())
		}
	}
	<-store.Synced()
}

func TestSortedPairsAgreeWithAList(t *testing.T) {
	var (
		pairs sortedPairs[uint32]
		model []pair[uint32]
	)
	random := rand.New(rand.NewPCG(1, 2))
	pairs.batching = true
	for range 500 {
		model = append(model, pair[uint32]{random.Uint32N(2000), new(entry)})
		pairs.add(model[len(model)-1].key, model[len(model)-1].owner)
	}
	pairs.endBatch()
	for step := range 12000 {
		if growing := step < 6000; len(model) == 0 || random.IntN(4) > 0 == growing {
			// A third share one key, as the Pods on a node's network do.
			model = append(model, pair[uint32]{random.Uint32N(2000) * min(1, random.Uint32N(3)), new(entry)})
			pairs.add(model[len(model)-1].key, model[len(model)-1].owner)
		} else {
			i := random.IntN(len(model))
			pairs.remove(model[i].key, model[i].owner)
			model = slices.Delete(model, i, i+1)
		}
		first := random.Uint32N(2000) * min(1, random.Uint32N(20))
		found, count := map[*entry]bool{}, 0
		pairs.between(first, first+50, func(e *entry) bool {
			found[e] = true
			return true
		})
		for _, p := range model {
			if p.key >= first && p.key <= first+50 {
				if count++; !found[p.owner] {
					t.Fatalf("step %d: key %d is missing", step, p.key)
				}
			}
		}
		if count != len(found) {
			t.Fatalf("step %d: found %d, want %d", step, len(found), count)
		}
	}
}

func TestReadersAlwaysSeeASliceThatIsBeingReplaced(t *testing.T) {
	store := NewStore(everything)
	store.Put(slice("web-1", "web", "10.0.0.1"))
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range 2000 {
			store.BeginList(EndpointSlices)
			store.Put(slice("web-1", "web", "10.0.0.1", fmt.Sprint("10.0.1.", i%200)))
			store.EndList(EndpointSlices)
		}
	})
	for range 2000 {
		if !store.HasEndpoints(Untracked{}, Services, "web.shop") || len(store.SlicesAt(Untracked{}, ip("10.0.0.1")).entries) != 1 {
			t.Error("the slice was gone for a moment")
			break
		}
	}
	writer.Wait()
}

func TestAddressSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.1": "10.0.0.1", "010.000.0.01": "10.0.0.1", "::ffff:10.0.0.1": "10.0.0.1", "FD00::1": "fd00::1",
		"": "invalid IP", "None": "invalid IP", "fe80::1%eth0": "invalid IP", "1..2.3": "invalid IP",
	} {
		if got, _ := ParseAddress(text); got.String() != want {
			t.Errorf("ParseAddress(%q) = %s, want %s", text, got, want)
		}
	}
	for address, label := range map[string]string{"10.0.0.1": "10-0-0-1", "fd00:1::2": "fd00-1--2", "fd00:1::": "fd00-1--0"} {
		if got, _ := ParseDashed(label); got != ip(address) || string(AppendDashed(nil, got)) != label {
			t.Errorf("%s reads as %s, which is spelled %s", label, got, AppendDashed(nil, got))
		}
	}
}

func FuzzParseDashed(f *testing.F) {
	for _, label := range []string{"10-0-0-1", "fd00--1", "--ffff-a00-1", "fe80--1%a", "web"} {
		f.Add(label)
	}
	f.Fuzz(func(t *testing.T, label string) {
		if address, ok := ParseDashed(label); ok {
			if again, _ := ParseDashed(string(AppendDashed(nil, address))); again != address {
				t.Errorf("%q reads as %s, and then as %s", label, address, again)
			}
		}
	})
}

func FuzzAnyRecordCanBeAddedAndRemoved(f *testing.F) {
	p := packer{scope: everything}
	f.Add(uint8(Services), string(p.pack(service("web", "10.96.0.1"))))
	f.Add(uint8(EndpointSlices), string(p.pack(slice("web-1", "web", "10.0.0.1", "fd00::1"))))
	f.Add(uint8(Pods), "\x03a.b\x00\xff\xff\xff\xff")
	f.Fuzz(func(t *testing.T, kind uint8, record string) {
		store := NewStore(everything)
		if !store.Restore(maps.All(map[Kind]string{Kind(kind): record})) {
			return
		}
		store.BeginList(Kind(kind))
		store.EndList(Kind(kind))
		left := len(store.entries[kind]) + len(store.slicesOf[Services]) + len(store.slicesOf[ServiceImports]) + len(store.podIPs.appendAll(nil))
		if left += len(slices.Collect(store.AllAddresses(Inside))) + len(slices.Collect(store.AllAddresses(Outside))); left > 0 {
			t.Errorf("%d things are left", left)
		}
	})
}

func BenchmarkFillWith10000Services(b *testing.B) {
	var objects []*Object
	for n := range 10000 {
		name := fmt.Sprint("svc-", n)
		endpoints := slice(name+"-1", name)
		for i := range 15 {
			scattered := uint32(n*15+i) * 2654435761
			address := netip.AddrFrom4([4]byte{100, byte(scattered >> 16), byte(scattered >> 8), byte(scattered)})
			endpoints.Endpoints = append(endpoints.Endpoints, Endpoint{Host: Host{Address: address}})
		}
		objects = append(objects, service(name, fmt.Sprintf("10.96.%d.%d", n>>8, n&255)), endpoints)
	}
	b.ReportAllocs()
	for b.Loop() {
		store := NewStore(Scope{Endpoints: true})
		for _, o := range objects {
			store.Put(o)
		}
	}
}
