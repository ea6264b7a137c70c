// Package autoscale works out a number of replicas from the size of a cluster, as cluster-proportional-autoscaler does.
package autoscale

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Size is the nodes that count, and their allocatable CPU.
type Size struct{ Nodes, MilliCores int64 }

// Add counts one more node.
func (s *Size) Add(milliCores int64) {
	s.Nodes++
	s.MilliCores += milliCores
}

// cores rounds the sum up, not each node's share.
func (s Size) cores() int64 { return (s.MilliCores + 999) / 1000 }

// Linear gives a replica for so many cores or so many nodes, whichever makes more.
type Linear struct {
	// Either of these may be zero, which leaves it out.
	CoresPerReplica, NodesPerReplica float64
	// Min is at least 1. A Max of zero is no limit.
	Min, Max int32
	// PreventSinglePointFailure gives two replicas to a cluster of several nodes, even above Max.
	PreventSinglePointFailure bool
}

// Validate says what is wrong with the parameters.
func (l Linear) Validate() error {
	switch {
	case !(l.CoresPerReplica >= 0 && l.NodesPerReplica >= 0) || l.Min < 0 || l.Max < 0:
		return errors.New("coresPerReplica, nodesPerReplica, min and max cannot be negative")
	case l.CoresPerReplica == 0 && l.NodesPerReplica == 0:
		return errors.New("coresPerReplica or nodesPerReplica must be given")
	case l.Max != 0 && l.Max < l.Min:
		return fmt.Errorf("max (%d) is less than min (%d)", l.Max, l.Min)
	}
	return nil
}

// Replicas is never less than 1.
func (l Linear) Replicas(s Size) int32 {
	wanted := max(share(s.cores(), l.CoresPerReplica), share(s.Nodes, l.NodesPerReplica))
	replicas := max(int32(min(wanted, float64(cmp.Or(l.Max, math.MaxInt32)))), l.Min, 1)
	if l.PreventSinglePointFailure && s.Nodes > 1 {
		return max(replicas, 2)
	}
	return replicas
}

func share(count int64, perReplica float64) float64 {
	if perReplica == 0 {
		return 0
	}
	return math.Ceil(float64(count) / perReplica)
}

// Ladder looks the replicas up by cores and by nodes, and gives the larger result. Steps may be in any order.
type Ladder struct{ Cores, Nodes []Step }

// Step holds from a count upwards. The lowest one also holds below it.
type Step struct{ From, Replicas int32 }

// Validate says what is wrong with the steps.
func (l Ladder) Validate() error {
	if len(l.Cores)+len(l.Nodes) == 0 {
		return errors.New("coresToReplicas or nodesToReplicas must be given")
	}
	return cmp.Or(validateSteps("coresToReplicas", l.Cores), validateSteps("nodesToReplicas", l.Nodes))
}

func validateSteps(name string, steps []Step) error {
	seen := map[int32]bool{}
	for i, step := range steps {
		if step.From < 0 || step.Replicas < 0 {
			return fmt.Errorf("%s[%d] has a negative number", name, i)
		}
		if seen[step.From] {
			return fmt.Errorf("%s has two steps at %d", name, step.From)
		}
		seen[step.From] = true
	}
	return nil
}

// Replicas may be zero.
func (l Ladder) Replicas(s Size) int32 {
	return max(climb(l.Cores, s.cores()), climb(l.Nodes, s.Nodes))
}

func climb(steps []Step, count int64) (replicas int32) {
	for i, step := range slices.SortedFunc(slices.Values(steps), func(a, b Step) int { return cmp.Compare(a.From, b.From) }) {
		if i == 0 || int64(step.From) <= count {
			replicas = step.Replicas
		}
	}
	return replicas
}
