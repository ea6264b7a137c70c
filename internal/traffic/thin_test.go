package traffic

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"testing"
)

func TestThin(t *testing.T) {
	const limit, rounds = 16, 2000
	flood := Row{Client: netip.MustParseAddr("10.0.0.99"), Name: "flood.", Count: 50_000}
	frame, exact := Frame{Rows: []Row{flood}}, map[netip.Addr]float64{flood.Client: 50_000}
	for i := range 200 {
		row := Row{Client: netip.AddrFrom4([4]byte{10, 0, 0, byte(i % 7)}), Name: fmt.Sprint("n", i%10, "."), Count: uint64(1 + i%10)}
		frame.Rows, exact[row.Client] = append(frame.Rows, row), exact[row.Client]+float64(row.Count)
	}
	const sample = 1100/(limit-1) + 1
	before, rarest := slices.Clone(frame.Rows), 0.0
	for range rounds {
		thin, sums := frame.Thin(limit), map[netip.Addr]float64{}
		if len(thin.Rows) > limit || thin.Rows[0] != flood {
			t.Fatalf("got %v", thin.Rows)
		}
		for _, row := range thin.Rows {
			if sums[row.Client] += float64(row.Count); row.Name == "n0." {
				rarest += float64(row.Count) / rounds
			}
		}
		for client, want := range exact {
			if math.Abs(sums[client]-want) >= sample {
				t.Fatalf("%s has %v, want %v within %d", client, sums[client], want, sample)
			}
		}
	}
	if math.Abs(rarest-20) > 10 { // Over six standard deviations.
		t.Errorf("the rarest name has %.1f on average, want 20", rarest)
	}
	if !slices.Equal(frame.Rows, before) {
		t.Error("the Frame, which watchers share, has changed")
	}
}

func TestThinTakesAnyCounts(t *testing.T) {
	for name, counts := range map[string][]uint64{
		"few enough": {1, 2}, "zeros": {0, 0, 0}, "one and zeros": {1, 0, 0}, "overflowing": {math.MaxUint64, math.MaxUint64, 1 << 63, 7},
	} {
		var frame Frame
		for _, count := range counts {
			frame.Rows = append(frame.Rows, Row{Count: count})
		}
		if rows := frame.Thin(2).Rows; len(rows) != 2 {
			t.Errorf("%s: got %v", name, rows)
		}
	}
}
