package budget

import "testing"

func TestTheCollectorAlwaysHasRoom(t *testing.T) {
	tight := For(70 * mib)
	for _, c := range []struct {
		name   string
		budget Budget
		usage  usage
		want   pace
	}{
		{"before the first collection", For(0), usage{}, pace{growth: 150}},
		{"a small heap", For(0), usage{live: 4 * mib, overhead: 6 * mib}, pace{growth: 100}},
		{"a large heap", For(0), usage{live: 100 * mib, overhead: 10 * mib}, pace{growth: 50}},
		{"no share for garbage", Budget{}, usage{live: 2 * mib}, pace{growth: 50}},
		{"well below the soft limit", tight, usage{live: 10 * mib, overhead: 10 * mib}, pace{50, tight.Heap()}},
		{"against the soft limit", tight, usage{live: 15 * mib, overhead: 24 * mib}, pace{50, 46 * mib}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := c.budget.paceFor(c.usage); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestTheRuntimeHasTheFiguresThatWeRead(t *testing.T) {
	if u := measure(); u.overhead <= 0 {
		t.Errorf("got %+v", u)
	}
}
