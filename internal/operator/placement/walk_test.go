package placement_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/keeldns/keeldns/internal/operator/placement"
)

// TestWalkEndsAndNeverLosesTheLastReplica plays a cluster in which each replica may need a node to itself.
func TestWalkEndsAndNeverLosesTheLastReplica(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := placement.Walk{FromFull: rapid.Int32Range(1, 6).Draw(t, "old"), ToFull: rapid.Int32Range(1, 6).Draw(t, "new")}
		nodes := rapid.Int32Range(max(w.FromFull, w.ToFull, 2), 13).Draw(t, "nodes")
		w.From = w.FromFull
		for range 40 {
			w.FromReady, w.ToAnswering = w.From, min(w.To, nodes-w.From)
			w.Blocked = w.ToAnswering < w.To
			w.To, w.From = w.Next()
			if serving := w.From + w.ToAnswering; serving < max(min(w.FromFull, w.ToFull)-1, 1) {
				t.Fatalf("%d replicas serve after %+v", serving, w)
			}
		}
		if w.To != w.ToFull || w.From != 0 {
			t.Fatalf("the walk ends at %+v", w)
		}
	})
}

func TestWalkWaits(t *testing.T) {
	for name, w := range map[string]placement.Walk{
		"for a replica that does not answer": {To: 1, ToFull: 3, From: 3, FromFull: 3, FromReady: 3},
		"for the node that it has freed":     {To: 1, ToFull: 3, From: 2, FromFull: 3, FromReady: 2, Blocked: true},
		"with the last replica that serves":  {To: 1, ToFull: 1, From: 1, FromFull: 1, FromReady: 1, Blocked: true},
	} {
		t.Run(name, func(t *testing.T) {
			if to, from := w.Next(); to != w.To || from != w.From {
				t.Errorf("it goes on to %d and %d", to, from)
			}
		})
	}
}
