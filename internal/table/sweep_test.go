package table

import "testing"

func TestDeleteFunc(t *testing.T) {
	pool := &Pool{Bytes: 1 << 20}
	table := New[int](Limits{Bytes: pool.Bytes, Pool: pool})
	for i := range 100 {
		e, _ := NewEntry[int]([]byte{byte(i)}, 0)
		e.Value = i
		table.Put(e, 0, nil)
	}
	table.DeleteFunc(func(i *int) bool { return *i%4 != 1 })
	for i := range 100 {
		if found := table.Find([]byte{byte(i)}) != nil; found != (i%4 == 1) {
			t.Errorf("entry %d is there: %t", i, found)
		}
	}
	if entries, bytes := table.Size(); entries != 25 || int64(bytes) != pool.used.Load() {
		t.Errorf("%d entries take %d bytes, and the pool knows of %d", entries, bytes, pool.used.Load())
	}
}
