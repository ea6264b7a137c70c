package rewrite

import (
	"iter"
	"slices"
)

// index finds the few rules that may match a name, so that a new name costs the same however many there are.
// An exact rule is filed under its name, and any other under the rarest gram in the text that it requires.
type index struct {
	byName map[string][]int
	byGram map[gram][]int
	// filed has a bit for each gram in byGram, and spares most look-ups there.
	filed [1 << 16 / 64]uint64
	// always are the rules that require no text, or too little.
	always []int
}

// gram is four bytes in a row.
type gram uint32

func (g gram) bit() (word int, mask uint64) {
	hash := uint32(g) * 0x9E3779B1 >> 16
	return int(hash / 64), 1 << (hash % 64)
}

func grams(texts ...string) iter.Seq[gram] {
	return func(yield func(gram) bool) {
		for _, text := range texts {
			var g gram
			for i := range len(text) {
				if g = g<<8 | gram(text[i]); i >= 3 && !yield(g) {
					return
				}
			}
		}
	}
}

func newIndex(rules []rule) *index {
	x := &index{byName: map[string][]int{}, byGram: map[gram][]int{}}
	uses, choices := map[gram]int{}, make([][]gram, len(rules))
	for i, r := range rules {
		if r.names != nil && r.names.kind != exact {
			for g := range grams(r.names.literals()...) {
				choices[i] = append(choices[i], g)
				uses[g]++
			}
		}
	}
	for i, r := range rules {
		switch {
		case len(choices[i]) > 0:
			rarest := slices.MinFunc(choices[i], func(a, b gram) int { return uses[a] - uses[b] })
			word, mask := rarest.bit()
			x.filed[word] |= mask
			x.byGram[rarest] = append(x.byGram[rarest], i)
		case r.names != nil && r.names.kind == exact:
			x.byName[r.names.text] = append(x.byName[r.names.text], i)
		default:
			x.always = append(x.always, i)
		}
	}
	return x
}

// candidates returns, in order, the positions from first on of the rules that may match. It overwrites room.
func (x *index) candidates(room []int, name string, first int) []int {
	found := append(append(room[:0], x.always...), x.byName[name]...)
	if len(x.byGram) > 0 {
		for g := range grams(name) {
			if word, mask := g.bit(); x.filed[word]&mask != 0 {
				found = append(found, x.byGram[g]...)
			}
		}
	}
	slices.Sort(found)
	skipped, _ := slices.BinarySearch(found, first)
	return slices.Compact(found[skipped:])
}
