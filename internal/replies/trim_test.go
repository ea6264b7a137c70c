package replies

import (
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/clock"
	"github.com/keeldns/keeldns/internal/table"
)

func TestTrimDropsOnlyWhatHasEnded(t *testing.T) {
	replies, now := NewTable(1<<20), clock.Now()
	for key, until := range map[string]clock.Instant{"ended": now, "current": now.Add(time.Second)} {
		e, _ := table.NewEntry[stored]([]byte(key), 0)
		e.Value.until = until
		replies.entries.Put(e, 0, nil)
	}
	replies.Trim(now)
	if entries, _ := replies.Size(); entries != 1 || replies.entries.Find([]byte("current")) == nil {
		t.Errorf("%d replies are left, or the wrong one", entries)
	}
}
