package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/terminal"
)

// Uninstall has the operator hand DNS back, and then removes it. It can be run again after any failure.
func (s *Session) Uninstall(ctx context.Context) error {
	now, err := s.inspect(ctx)
	if err != nil {
		return err
	}
	if release := now.resourceRelease(); release != "" {
		return fmt.Errorf("the resource belongs to the Helm release %s\nNothing was changed. "+
			"Upgrade that with operator.resource.spec.handBack=true (in Terraform, hand_back), and then uninstall it", release)
	}
	steps, err := s.planRemoval(ctx, now)
	if err != nil {
		return err
	}
	if now.operator == nil && !slices.ContainsFunc(steps, func(s step) bool { return s.verb == remove }) {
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
	if now.resource != nil {
		s.showSpec(now.resource)
	}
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
	if release := now.operatorRelease(); release != "" {
		s.out.Line(terminal.Green.Of("The operator has nothing left to do."), terminal.Plain.Of(" Remove it with: helm uninstall %s -n %s", release, now.home()))
	} else {
		s.out.Line(terminal.Green.Of("The operator is removed."))
	}
	return s.showWhatServes(ctx)
}

// planRemoval goes through the manifest backwards, so that the operator ends before its rights do.
func (s *Session) planRemoval(ctx context.Context, now *state) (steps []step, err error) {
	for _, r := range now.resources {
		steps = append(steps, step{verb: remove, ref: resourceRef(&r)})
	}
	if now.operatorRelease() != "" {
		return steps, nil
	}
	home, err := s.lastHome(ctx, now)
	if err != nil {
		return nil, err
	}
	objects, err := operatorObjects(home, "any", "")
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

// showSpec prints what may be the only copy.
func (s *Session) showSpec(r *v1alpha1.CoreDNS) {
	in := Input{resource: *r}
	in.resource.Spec.HandBack = false
	text, _ := yaml.JSONToYAML(mustJSON(in.named(r.Name)))
	s.heading("The resource, for keeldns install -f")
	for line := range strings.Lines(string(text)) {
		s.out.Linef("  %s", strings.TrimSuffix(line, "\n"))
	}
	if spec := r.Spec; spec.Corefile != "" || len(spec.Upstreams)+len(spec.StubDomains)+len(spec.ReverseCIDRs) > 0 {
		s.warn("a DNS that comes back does not get the resource's corefile, upstreams, stubDomains or reverseCIDRs")
	}
}

func (s *Session) mayUninstall(ctx context.Context, now *state) error {
	const remedy = "Nothing was changed. Run install, with -f if the resource is gone, and then uninstall"
	switch {
	case now.resource == nil:
		owed, err := s.owesHandBack(ctx, now)
		if owed {
			return errors.New("the CoreDNS resource is gone, and without it the operator cannot hand DNS back\n" + remedy)
		}
		return err
	case handedBack(now.resource):
		return nil
	case now.operator == nil:
		return errors.New("the operator is gone, and only it can hand DNS back\n" + remedy)
	}
	return s.mayChangeAgents(ctx, now, nil)
}

// owesHandBack says whether the operator has node agents, or keeps the original of an earlier DNS.
func (s *Session) owesHandBack(ctx context.Context, now *state) (bool, error) {
	originals, err := find(ctx, s, kube.ConfigMaps, v1alpha1.Namespace, v1alpha1.OriginalsName)
	return originals != nil && originals.Data["Deployment."+manifests.Name] != "" ||
		slices.ContainsFunc(now.dns.Workloads, func(w *survey.Workload) bool { return ours(w) && w.Agent }), err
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
	if err != nil {
		return err
	}
	s.showCluster(&state{dns: now.dns})
	if slices.ContainsFunc(now.dns.Workloads, ours) {
		s.warn("these replicas keep the Corefile that they have: an edit of the ConfigMap %s reaches them only after keeldns install", manifests.Name)
	}
	return nil
}
