package fair_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/fair"
)

func TestWhoLoses(t *testing.T) {
	// Each word is a newcomer, one second after the last. Its letter is its client, and "-a1" is a1 leaving.
	for _, c := range []struct {
		name                 string
		places, perClient    int
		grace                time.Duration
		arrivals, wantLosers string
	}{
		{"nobody while there is room", 3, 0, 0, "a1 a2 b1", ""},
		{"the largest holder's oldest", 4, 0, 0, "b1 a1 a2 a3 c1", "a1"},
		{"in a tie the newcomer", 3, 0, 0, "a1 a2 b1 b2", "b2"},
		{"a lone place stays taken", 1, 0, 0, "a1 b1", "b1"},
		{"the largest holder's own oldest", 3, 0, 0, "b1 a1 a2 a3 a4", "a1 a2"},
		{"but not a young one", 2, 0, 3 * time.Second, "a1 a2 a3 a4", "a3 a1"},
		{"grace is no shield against others", 3, 0, time.Hour, "a1 a2 a3 b1", "a1"},
		{"a client at its own limit", 9, 2, 0, "a1 a2 b1 a3", "a1"},
		{"leaving makes room", 2, 0, 0, "a1 b1 -a1 c1", ""},
		{"a loser's leaving makes none", 2, 0, 0, "a1 a2 b1 -a1 c1", "a1 c1"},
	} {
		gate := fair.Gate[string]{Places: c.places, PerClient: c.perClient, Grace: c.grace}
		places, now := map[string]*fair.Place[string]{}, clock.Now()
		var losers []string
		for _, word := range strings.Fields(c.arrivals) {
			if name, leaves := strings.CutPrefix(word, "-"); leaves {
				gate.Leave(places[name])
				continue
			}
			places[word], now = new(fair.Place[string]), now.Add(time.Second)
			if loser := gate.Enter(places[word], &word, netip.AddrFrom4([4]byte{10, 0, 0, word[0]}), now); loser != nil {
				losers = append(losers, *loser)
			}
		}
		if got := strings.Join(losers, " "); got != c.wantLosers || gate.Taken() > c.places {
			t.Errorf("%s: %q lost and %d places are taken, want %q", c.name, got, gate.Taken(), c.wantLosers)
		}
	}
}
