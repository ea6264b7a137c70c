//go:build linux

package kernel

import (
	"fmt"
	"runtime"
	"testing"
)

func TestRecordsKeepOnlyTheirShareAlive(t *testing.T) {
	w := newWorld(t)
	for i := range 3 * len(w.store.notes) {
		name := fmt.Sprint("cached.", i, ".test")
		w.ask(name)
		if w.ask(name); i%3 == 0 {
			w.use(name) // So that some move in the ring.
		}
	}
	w.service.Table.Clear()
	runtime.GC()
	alive := 0
	for _, item := range w.items {
		if item := item.Value(); item != nil {
			alive += item.Retains()
		}
	}
	if share := len(w.store.notes) * keptPerRecord; alive != w.store.kept || alive == 0 || alive > share {
		t.Errorf("%d bytes are alive, and %d of %d accounted for", alive, w.store.kept, share)
	}
	if w.store.entries < len(w.store.notes)/2 {
		t.Errorf("only %d records of %d were taken", w.store.entries, len(w.store.notes))
	}
}

func TestEveryObserverHearsOfAHit(t *testing.T) {
	const name = "cached.counted-5.test"
	w := newWorld(t)
	w.ask(name)
	before := w.told.replies
	w.use(name)
	if w.Settle(); w.told.replies-before != 6 {
		t.Errorf("%d of 6 observers heard of it", w.told.replies-before)
	}
}

func TestAnOfferIsNoUseOfTheReply(t *testing.T) {
	w := newWorld(t)
	for i := range 5000 {
		w.ask(fmt.Sprint("once.", i, ".test"))
	}
	if _, bytes := w.service.Table.Size(); bytes > 1<<20/2 {
		t.Errorf("names that were asked once hold %d bytes, over half of the reply table", bytes)
	}
}
