package autoscale

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

type scaler interface {
	Validate() error
	Replicas(Size) int32
}

func TestReplicas(t *testing.T) {
	usual := Linear{CoresPerReplica: 256, NodesPerReplica: 16, PreventSinglePointFailure: true}
	ladder := Ladder{Cores: []Step{{512, 5}, {1, 1}, {64, 3}}, Nodes: []Step{{2, 2}, {100, 4}}}
	for name, c := range map[string]struct {
		scaler           scaler
		nodes, milliEach int64
		want             int32
	}{
		"no nodes":               {usual, 0, 0, 1},
		"one node":               {usual, 1, 4000, 1},
		"no single point":        {usual, 2, 4000, 2},
		"nodes decide":           {usual, 49, 4000, 4},
		"cores decide":           {usual, 10, 128000, 5},
		"cores are summed first": {Linear{CoresPerReplica: 1}, 4, 1500, 6},
		"part of a core counts":  {Linear{CoresPerReplica: 1}, 1, 2100, 3},
		"part of a node":         {Linear{NodesPerReplica: 0.5}, 3, 1000, 6},
		"min":                    {Linear{NodesPerReplica: 16, Min: 3}, 2, 1000, 3},
		"max":                    {Linear{NodesPerReplica: 1, Max: 5}, 100, 1000, 5},
		"two even above max":     {Linear{NodesPerReplica: 1, Max: 1, PreventSinglePointFailure: true}, 9, 1000, 2},
		"no overflow":            {Linear{NodesPerReplica: 1e-300}, 9, 1000, math.MaxInt32},
		"below the first step":   {ladder, 1, 1000, 2},
		"on a step":              {ladder, 2, 32000, 3},
		"just under a step":      {ladder, 99, 1000, 3},
		"larger ladder wins":     {ladder, 100, 8000, 5},
		"a ladder may give none": {Ladder{Nodes: []Step{{0, 0}, {5, 1}}}, 4, 1000, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var size Size
			for range c.nodes {
				size.Add(c.milliEach)
			}
			if got, err := c.scaler.Replicas(size), c.scaler.Validate(); got != c.want || err != nil {
				t.Errorf("got %d and error %v, want %d", got, err, c.want)
			}
		})
	}
}

func TestValidate(t *testing.T) {
	for name, c := range map[string]struct {
		scaler scaler
		want   string
	}{
		"no divisor":    {Linear{Min: 2}, "must be given"},
		"negative":      {Linear{CoresPerReplica: -1}, "cannot be negative"},
		"not a number":  {Linear{CoresPerReplica: math.NaN()}, "cannot be negative"},
		"max under min": {Linear{NodesPerReplica: 1, Min: 3, Max: 2}, "max (2) is less than min (3)"},
		"no steps":      {Ladder{}, "must be given"},
		"negative step": {Ladder{Nodes: []Step{{1, 1}, {2, -1}}}, "nodesToReplicas[1] has a negative"},
		"step twice":    {Ladder{Cores: []Step{{1, 1}, {1, 2}}}, "coresToReplicas has two steps at 1"},
	} {
		t.Run(name, func(t *testing.T) {
			if err := c.scaler.Validate(); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
