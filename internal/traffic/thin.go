package traffic

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Thin returns a Frame with at most so many Rows, whose sums are still unbiased estimates. Heavy Rows stay as they
// are. The rest are sampled systematically, client by client, so that no client's sum is off by a whole sample.
func (f Frame) Thin(limit int) Frame {
	if len(f.Rows) <= limit {
		return f
	}
	light := slices.SortedFunc(slices.Values(f.Rows), func(a, b Row) int { return cmp.Compare(b.Count, a.Count) })
	var rest uint64
	for _, row := range light {
		rest += row.Count
	}
	f.Rows = make([]Row, 0, limit)
	room := uint64(limit)
	for ; room > 0 && light[0].Count*room >= rest; room-- {
		f.Rows, rest, light = append(f.Rows, light[0]), rest-light[0].Count, light[1:]
	}
	if room == 0 {
		return f
	}
	slices.SortFunc(light, func(a, b Row) int { return cmp.Or(a.Client.Compare(b.Client), cmp.Compare(a.Rcode, b.Rcode)) })
	step := (rest-1)/room + 1
	passed := rand.Uint64N(step)
	for _, row := range light {
		if passed += row.Count; passed >= step && len(f.Rows) < limit {
			passed, row.Count = passed-step, step
			f.Rows = append(f.Rows, row)
		}
	}
	return f
}
