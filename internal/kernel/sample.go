//go:build linux

package kernel

import (
	"context"
	"math/bits"
	"net/netip"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/asm"

	"github.com/keeldns/keeldns/internal/pipeline"
)

const (
	// sampleSlots is twice what is aimed at between two drains.
	sampleSlots = 512
	drainEvery  = 100 * time.Millisecond
	// certain is the chance that takes every hit.
	certain = 1 << 31
)

// samples is a ring in which the program notes who got a hit. The counters of the cells do not tell that.
type samples struct {
	// chance is out of certain. It is zero unless somebody is watching.
	chance atomic.Uint32
	_      [60]byte
	// drawn counts all samples, and so chooses the slot.
	drawn atomic.Uint32
	_     [60]byte
	slots [sampleSlots]sampleSlot
}

type sampleSlot struct {
	client [16]byte
	cell   uint64
	// cellValue is written last, and is zero in an empty slot.
	cellValue atomic.Uint64
}

// sampleHit draws by the clock's low bits, mixed, which is cheaper than a call for a random number.
func (s steps) sampleHit() {
	const (
		start = int(unsafe.Offsetof(control{}.samples))
		size  = int(unsafe.Sizeof(sampleSlot{}))
		slot  = asm.R3
	)
	done := s.newLabel()
	s.emit(asm.LoadMapValue(asm.R2, s.tableMap, uint32(start)), load(asm.R0, asm.R2, int(unsafe.Offsetof(samples{}.chance)), asm.Word),
		asm.JEq.Imm(asm.R0, 0, done))
	s.emit(asm.LoadImm(asm.R1, hashMixer, asm.DWord), asm.Mul.Reg(asm.R1, rNow), asm.RSh.Imm(asm.R1, 33), asm.JGE.Reg(asm.R1, asm.R0, done))

	s.emit(asm.Mov.Imm(asm.R1, 1), atomically(asm.FetchAdd, asm.R2, int(unsafe.Offsetof(samples{}.drawn)), asm.Word),
		asm.And.Imm(asm.R1, sampleSlots-1), asm.Mul.Imm(asm.R1, int32(size)))
	s.locate(slot, s.tableMap, start+int(unsafe.Offsetof(samples{}.slots)), asm.R1, (sampleSlots-1)*size)
	for i := 0; i < s.addressSize; i += 4 {
		s.emit(load(asm.R1, rScratch, s.in(s.source+i), asm.Word), save(slot, i, asm.R1, asm.Word))
	}
	s.emit(load(asm.R1, rScratch, scratchCell, asm.DWord), save(slot, int(unsafe.Offsetof(sampleSlot{}.cell)), asm.R1, asm.DWord))
	s.emit(load(asm.R1, rScratch, scratchCellValue, asm.DWord),
		atomically(asm.Xchg, slot, int(unsafe.Offsetof(sampleSlot{}.cellValue)), asm.DWord))
	s.mark(done)
}

// watcher is the process's side of the samples.
type watcher struct {
	hear    func(*pipeline.Exchange)
	drained uint32 // Of those drawn.
	hits    uint64 // The estimate since the chance was last set.
}

// Watch tells of a sample of the program's hits, each standing for e.Times, until ctx ends. One may run at a time.
func (t *Table) Watch(ctx context.Context, hear func(e *pipeline.Exchange)) {
	t.whileOpen(func() { t.store.watch(hear) })
	defer t.whileOpen(func() { t.store.unwatch() })
	ticker := time.NewTicker(drainEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			t.whileOpen(func() { t.store.adjustChance() })
		}
	}
}

func (s *store) watch(hear func(*pipeline.Exchange)) {
	s.watcher = &watcher{hear: hear, drained: s.control.samples.drawn.Load()}
	s.control.samples.chance.Store(certain)
}

func (s *store) unwatch() {
	s.watcher = nil
	s.control.samples.chance.Store(0)
}

func (s *store) adjustChance() {
	s.drainSamples()
	s.control.samples.chance.Store(max(1, uint32(certain)>>bits.Len64(s.watcher.hits/(sampleSlots/2))))
	s.watcher.hits = 0
}

// drainSamples must come before a record is removed, since samples refer to it. If the ring has run over, those that
// are left stand for the rest too.
func (s *store) drainSamples() {
	w, ring := s.watcher, &s.control.samples
	if w == nil {
		return
	}
	drawn := ring.drawn.Load()
	hits, left := uint64(drawn-w.drained)*uint64(certain/ring.chance.Load()), uint64(min(drawn-w.drained, sampleSlots))
	w.drained, w.hits = drawn, w.hits+hits
	for i := range left {
		if e, ok := s.takeSample(&ring.slots[(drawn-1-uint32(i))%sampleSlots]); ok {
			e.Times = hits*(i+1)/left - hits*i/left
			w.hear(&e)
		}
	}
}

// takeSample fails for one that the program is still writing, or whose record has gone.
func (s *store) takeSample(slot *sampleSlot) (e pipeline.Exchange, ok bool) {
	value, cell := slot.cellValue.Swap(0), slot.cell
	if now := s.cells[cell].Load(); value == 0 || now == 0 || now>>tagShift != value>>tagShift {
		return e, false
	}
	to, query, reply := s.record(&s.notes[s.owners[cell]]).contents()
	client, _ := netip.AddrFromSlice(slot.client[:to.Addr().BitLen()/8])
	e = pipeline.Exchange{Client: pipeline.Client{Remote: netip.AddrPortFrom(client, 0), Local: to}, Reply: reply, Replayed: true}
	return e, e.Request.Parse(query) == nil
}
