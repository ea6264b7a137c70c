package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
)

type element struct{ Links[element] }

func TestAQueueKeepsTheOrderOfASlice(t *testing.T) {
	var (
		q      Queue[element, *element]
		all    [6]element
		want   []*element
		random = rand.New(rand.NewPCG(1, 2))
	)
	for step := range 2000 {
		if e := &all[random.IntN(len(all))]; slices.Contains(want, e) {
			q.Remove(e)
			want = slices.DeleteFunc(want, func(other *element) bool { return other == e })
		} else {
			q.Push(e)
			want = append(want, e)
		}
		var got []*element
		for e := q.Oldest(); e != nil; e = e.Newer() {
			got = append(got, e)
		}
		if !slices.Equal(got, want) || q.Len() != len(want) {
			t.Fatalf("after step %d it has %p and a length of %d, want %p", step, got, q.Len(), want)
		}
	}
}
