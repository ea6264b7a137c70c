package hook

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/keeldns/keeldns/internal/ask"
)

// workload has the fields that tell how far a Deployment, a DaemonSet or a CoreDNS resource has come.
type workload struct {
	Metadata struct{ Generation int64 }
	Spec     struct {
		Replicas int
		HandBack bool
		Template struct {
			Spec struct{ NodeSelector labels.Set }
		}
	}
	Status struct {
		ObservedGeneration                                              int64
		Replicas, UpdatedReplicas, AvailableReplicas                    int
		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
		Conditions                                                      []condition
	}
}

func (w workload) condition(kind string) condition {
	for _, c := range w.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

func (w workload) deploymentDone() error {
	s, want := w.Status, w.Spec.Replicas
	if failure := w.condition("ReplicaFailure"); failure.Status == "True" {
		return errors.New(failure.Message)
	}
	if s.UpdatedReplicas != want || s.Replicas != want || s.AvailableReplicas != want {
		return fmt.Errorf("it wants %d replicas, and has %d old and %d new ones, with %d ready; see their events and logs",
			want, s.Replicas-s.UpdatedReplicas, s.UpdatedReplicas, s.AvailableReplicas)
	}
	return nil
}

// daemonSetDone does not wait for nodes that are down, of which a large cluster always has some.
func (w workload) daemonSetDone(down func(among labels.Set) int) error {
	s, want := w.Status, w.Status.DesiredNumberScheduled
	if done := min(s.UpdatedNumberScheduled, s.NumberAvailable); done < want && (done == 0 || done < want-down(w.Spec.Template.Spec.NodeSelector)) {
		return fmt.Errorf("of %d nodes, %d have a new pod and %d a ready one; see the pods' events and logs",
			want, s.UpdatedNumberScheduled, s.NumberAvailable)
	}
	return nil
}

func (w workload) resourceDone() error {
	if stalled := w.condition("Stalled"); stalled.Status == "True" {
		return ask.GiveUp(fmt.Errorf("%s: %s", stalled.Reason, stalled.Message))
	}
	goal := w.condition("Ready")
	if w.Spec.HandBack {
		goal = w.condition("HandedBack")
	}
	if goal.Status != "True" {
		return fmt.Errorf("%s: %s", goal.Reason, goal.Message)
	}
	return nil
}

// AwaitRollout waits until a workload, such as deployment/coredns, has only new pods, and all of them ready.
func (a API) AwaitRollout(ctx context.Context, kindAndName string) error {
	down := a.downCounter(ctx)
	kinds := map[string]struct {
		group, plural string
		done          func(workload) error
	}{
		"deployment": {"apis/apps/v1", "deployments", workload.deploymentDone},
		"daemonset":  {"apis/apps/v1", "daemonsets", func(w workload) error { return w.daemonSetDone(down) }},
		"coredns":    {"apis/addons.x-k8s.io/v1alpha1", "coredns", workload.resourceDone},
	}
	word, name, _ := strings.Cut(kindAndName, "/")
	kind, known := kinds[word]
	if !known || name == "" {
		return fmt.Errorf("%q is not deployment/NAME, daemonset/NAME or coredns/NAME", kindAndName)
	}
	err := ask.Until(ctx, func(ctx context.Context) error {
		w, err := get[workload](ctx, a, object{kind.group, kind.plural + "/" + name})
		if err != nil {
			return err
		}
		if w.Status.ObservedGeneration < w.Metadata.Generation {
			return errors.New("its controller has not seen the change")
		}
		return kind.done(w)
	})
	if err != nil {
		return fmt.Errorf("%s has not rolled out: %w", kindAndName, err)
	}
	return nil
}
