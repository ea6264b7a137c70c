package task_test

import (
	"testing"

	"github.com/keeldns/keeldns/internal/task"
)

// Whichever of Wait and Wake comes first, a run must end exactly once: in Start, or with late.
func TestEachRunEndsOnce(t *testing.T) {
	var (
		tested *task.Task
		steps  int
		late   = make(chan struct{}, 2)
	)
	tested = task.New(func() {
		tested.Wake(nil)
		tested.Wait()
		for range 3 {
			go tested.Wake(nil)
			tested.Wait()
			steps++
		}
	}, func() { late <- struct{}{} })
	defer tested.Close()
	for run := 1; run <= 5000; run++ {
		if !tested.Start(nil) {
			<-late
		}
		if steps != 3*run || len(late) > 0 {
			t.Fatalf("run %d: %d steps, %d extra ends", run, steps, len(late))
		}
	}
}
