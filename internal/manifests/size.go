package manifests

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/autoscale"
)

// DefaultReplicas is the fewest that survive a node.
const DefaultReplicas = 2

const (
	// smallestSize is the number of Services and pods that kubeadm's resources have room for, with a wide margin.
	smallestSize = 1 << 14
	largestSize  = 1 << 22
	// podsPerNode stands in for a count of pods, which would take the right to list them all.
	podsPerNode = 50
)

// SizeFor gives the number of Services and pods to have room for. Each change rolls the replicas, so it goes in powers of
// two, and leaves the present size only when that is too small, or four times too large.
func SizeFor(nodes, services int64, present int32) int32 {
	size := int32(smallestSize)
	for int64(size) < services+nodes*podsPerNode && size < largestSize {
		size *= 2
	}
	if present == 2*size {
		return present
	}
	return size
}

func (s *settings) resources() corev1.ResourceRequirements {
	if s.Resources != nil {
		return *s.Resources
	}
	// A MiB for each 1,024 objects is several times what keeldns needs. Four are as much for CoreDNS.
	extra := int64(max(s.cluster.SizedFor-smallestSize, 0)) << 10
	if s.engine == v1alpha1.EngineCoreDNS {
		extra *= 4
	}
	memory := func(bytes int64) resource.Quantity { return *resource.NewQuantity(bytes, resource.BinarySI) }
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: memory(70<<20 + extra/2)},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: memory(170<<20 + extra)},
	}
}

// replicas is nil if the resource leaves the number open.
func (s *settings) replicas() (*int32, error) {
	if s.Autoscale == nil {
		return s.Replicas, nil
	}
	rule, err := ruleOf(s.Autoscale)
	if err == nil {
		err = rule.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("spec.autoscale: %w", err)
	}
	if s.cluster.Size.Nodes == 0 { // The size is unknown, which is no reason to shrink.
		return new(max(rule.Replicas(s.cluster.Size), s.cluster.Replicas, DefaultReplicas)), nil
	}
	return new(max(rule.Replicas(s.cluster.Size), 1)), nil
}

type scalingRule interface {
	Validate() error
	Replicas(autoscale.Size) int32
}

func ruleOf(a *v1alpha1.Autoscale) (scalingRule, error) {
	if (a.Linear == nil) == (a.Ladder == nil) {
		return nil, errors.New("give either linear or ladder")
	}
	if a.Linear != nil {
		return autoscale.Linear(*a.Linear), nil
	}
	cores, coresErr := stepsOf(a.Ladder.CoresToReplicas)
	nodes, nodesErr := stepsOf(a.Ladder.NodesToReplicas)
	return autoscale.Ladder{Cores: cores, Nodes: nodes}, errors.Join(coresErr, nodesErr)
}

func stepsOf(pairs []v1alpha1.Step) (steps []autoscale.Step, err error) {
	for _, pair := range pairs {
		if len(pair) != 2 {
			return nil, fmt.Errorf("the step %v is not a pair", pair)
		}
		steps = append(steps, autoscale.Step{From: pair[0], Replicas: pair[1]})
	}
	return steps, nil
}
