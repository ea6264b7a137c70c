package table

// DeleteFunc removes the entries for which ended is true. Writers wait while it goes through them all.
func (t *Table[V]) DeleteFunc(ended func(*V) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, q := range []*queue[V]{&t.probation, &t.main} {
		for e := q.oldest; e != nil; {
			newer := e.newer
			if ended(&e.Value) {
				t.drop(e)
			}
			e = newer
		}
	}
	t.account()
}
