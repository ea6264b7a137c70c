package table_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/keeldns/keeldns/internal/table"
)

func key(n int) []byte { return fmt.Append(nil, n) }

func entry(n, value int) *table.Entry[int] {
	e, _ := table.NewEntry[int](key(n), 0)
	e.Value = value
	return e
}

func put(t *table.Table[int], n, value int) int {
	return t.Put(entry(n, value), 0, nil)
}

// use looks a key up as a cache does, and reports whether it was there.
func use(t *table.Table[int], n int) bool {
	if e := t.Find(key(n)); e != nil {
		e.Use()
		return true
	}
	put(t, n, n)
	return false
}

func TestAgreesWithAMap(t *testing.T) {
	for _, limits := range []table.Limits{{Bytes: 1 << 30}, {Bytes: 1 << 30, Entries: 50}, {Bytes: 20000, Probation: 5000}} {
		random, tested, model, evicted := rand.New(rand.NewPCG(1, 2)), table.New[int](limits), map[int]int{}, 0
		for step := range 20000 {
			n := random.IntN(400)
			switch e := tested.Find(key(n)); random.IntN(4) {
			case 0:
				evicted, model[n] = evicted+put(tested, n, step), step
			case 1:
				tested.Delete(key(n))
				delete(model, n)
			default:
				if want, ok := model[n]; e != nil && (!ok || e.Value != want) || e == nil && ok && evicted == 0 {
					t.Fatalf("%+v, step %d: key %d has %v, want %d", limits, step, n, e, want)
				} else if e != nil {
					e.Use()
				}
			}
			if entries, bytes := tested.Size(); bytes > limits.Bytes || limits.Entries > 0 && entries > limits.Entries {
				t.Fatalf("%+v: holds %d entries in %d bytes", limits, entries, bytes)
			}
		}
	}
}

func TestAScanLeavesPopularEntries(t *testing.T) {
	tested := table.New[int](table.Limits{Bytes: 1 << 30, Entries: 1000})
	for n := range 2 * 500 {
		use(tested, n%500)
	}
	for n := range 100000 {
		use(tested, 1000+n)
	}
	for n := range 500 {
		if tested.Find(key(n)) == nil {
			t.Fatalf("popular key %d is gone", n)
		}
	}
}

func TestAWorkingSetLargerThanProbationGetsIn(t *testing.T) {
	tested, hits := table.New[int](table.Limits{Bytes: 1 << 20, Probation: 1 << 19}), 0
	const keys = 4000 // Some 800 KiB.
	for n := range 10 * keys {
		if use(tested, n%keys) && n >= 9*keys {
			hits++
		}
	}
	if hits < keys*95/100 {
		t.Errorf("%d of %d keys were there in the last round", hits, keys)
	}
}

func TestSiblingsAreBounded(t *testing.T) {
	tested := table.New[int](table.Limits{Bytes: 1 << 20})
	for value := range 100 {
		tested.Put(entry(1, value%50), 0, func(old *int) bool { return *old == value%50 })
	}
	values := map[int]bool{}
	for e := tested.Find(key(1)); e != nil; e = e.Sibling() {
		values[e.Value] = true
	}
	if entries, _ := tested.Size(); len(values) != 16 || entries != 16 || !values[49] {
		t.Errorf("%d entries, with the values %v", entries, values)
	}
}

func TestAPoolBoundsTablesTogether(t *testing.T) {
	pool := &table.Pool{Bytes: 1 << 20}
	a, b := table.New[int](table.Limits{Bytes: 1 << 30, Pool: pool}), table.New[int](table.Limits{Bytes: 1 << 30, Pool: pool})
	fill := func(t *table.Table[int]) int {
		for n := range 20000 {
			put(t, n, n)
		}
		_, bytes := t.Size()
		return bytes
	}
	if first, second := fill(a), fill(b); first > 1<<20 || second > 256<<10 || second < 250<<10 {
		t.Errorf("the tables hold %d and %d bytes", first, second)
	}
	if a.Clear(); fill(b) < 900<<10 {
		t.Error("a cleared table did not give its bytes back")
	}
}

func TestReadersNeverSeeAnotherKeysValue(t *testing.T) {
	tested := table.New[int](table.Limits{Bytes: 1 << 30, Entries: 300})
	var all sync.WaitGroup
	for seed := range uint64(4) {
		all.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 20000 {
				n := random.IntN(1000)
				if e := tested.Find(key(n)); e != nil && e.Value != n {
					t.Errorf("key %d has the value of %d", n, e.Value)
				}
				use(tested, n)
			}
		})
	}
	all.Wait()
}
