package memo

import (
	"runtime"
	"testing"
)

func TestAValueIsFoundOnlyWhileItIsInUse(t *testing.T) {
	var m Memo[int, [64]byte]
	used := new([64]byte)
	m.Note(0, used)
	for key := 1; key <= 20; key++ {
		m.Note(key, new([64]byte))
		runtime.GC()
	}
	if m.Find(0) != used || m.Find(20) != nil || len(m.values) > 4 {
		t.Errorf("found %p and %p, among %d keys", m.Find(0), m.Find(20), len(m.values))
	}
}
