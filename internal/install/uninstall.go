package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/terminal"
)

// Uninstall has the operator hand DNS back, and then removes it. It can be run again after any failure.
func (s *Session) Uninstall(ctx context.Context) error {
	now, err := s.inspect(ctx)
	if err != nil {
		return err
	}
	steps, err := s.planRemoval(ctx, now)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(steps, func(s step) bool { return s.verb == remove }) {
		s.out.Linef("There is nothing to uninstall: the cluster at %s has no keeldns operator.", s.client.Host())
		return nil
	}
	s.showCluster(now)
	s.heading("Plan")
	if now.resource != nil {
		s.out.Linef("  The operator takes its agents and their rules off the nodes, and brings back the DNS that it took over.")
		s.out.Linef("  Where there was none, its replicas stay and serve.")
	}
	s.show(steps)
	if err := s.mayUninstall(ctx, now); err != nil || s.endsDryRun() {
		return err
	}
	if now.resource != nil {
		if err := s.handBack(ctx, now.resource); err != nil {
			return fmt.Errorf("%w\nThe operator stays, and goes on trying. Run uninstall again to finish, or install to keep keeldns", err)
		}
	}
	if err := s.take(ctx, steps...); err != nil {
		return err
	}
	s.out.Line(terminal.Green.Of("The operator is removed."))
	return s.showWhatServes(ctx)
}

// planRemoval goes through the manifest backwards, so that the operator ends before its rights do.
func (s *Session) planRemoval(ctx context.Context, now *state) (steps []step, err error) {
	for _, r := range now.resources {
		steps = append(steps, step{verb: remove, ref: resourceRef(&r)})
	}
	objects, err := operatorObjects("any", "")
	if err != nil {
		return nil, err
	}
	for _, object := range slices.Backward(objects) {
		r := refOf(object)
		switch live, err := find(ctx, s, r.resource(), r.namespace, r.name); {
		case err != nil:
			return nil, fmt.Errorf("reading %s: %w", r, err)
		case live == nil || live.GetDeletionTimestamp() != nil:
		case r.name == serverRole || foreignNamespace(live):
			steps = append(steps, step{verb: keep, ref: r})
		default:
			steps = append(steps, step{verb: remove, ref: r})
		}
	}
	return steps, nil
}

func (s *Session) mayUninstall(ctx context.Context, now *state) error {
	switch {
	case now.resource == nil && now.owesHandBack():
		return errors.New("keeldns serves, but its CoreDNS resource is gone, and only the operator can hand DNS back\n" +
			"Nothing was changed. Run install, and then uninstall")
	case now.resource == nil || handedBack(now.resource):
		return nil
	case now.operator == nil:
		return errors.New("the operator is gone, and only it can hand DNS back\nNothing was changed. Run install, and then uninstall")
	}
	return s.mayChangeAgents(ctx, now, nil)
}

func handedBack(r *v1alpha1.CoreDNS) bool {
	return r.Spec.HandBack && r.Status.ObservedGeneration == r.Generation && meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionHandedBack)
}

func (s *Session) handBack(ctx context.Context, r *v1alpha1.CoreDNS) error {
	if handedBack(r) {
		return nil
	}
	if stalled(r) && r.Spec.HandBack {
		if err := s.forgetVerdict(ctx, r); err != nil {
			return err
		}
	}
	request := step{verb: update, ref: resourceRef(r), change: change(types.MergePatchType, v1alpha1.CoreDNS{Spec: v1alpha1.Spec{HandBack: true}})}
	if err := s.take(ctx, request); err != nil {
		return err
	}
	r, err := s.follow(ctx, r.Name, v1alpha1.ConditionHandedBack)
	if err == nil {
		s.progress("%s", meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionHandedBack).Message)
	}
	return err
}

func (s *Session) showWhatServes(ctx context.Context) error {
	now, err := s.inspect(ctx)
	if err == nil {
		s.showCluster(&state{dns: now.dns})
	}
	return err
}
