package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

// state is what a cluster has before a command changes it.
type state struct {
	dns *survey.DNS
	// operator is nil if it is not installed.
	operator *appsv1.Deployment
	// resources are those of every namespace, and resource is the one in charge, or nil.
	resources []v1alpha1.CoreDNS
	resource  *v1alpha1.CoreDNS
}

func (s *Session) inspect(ctx context.Context) (now *state, err error) {
	now = new(state)
	if now.dns, err = survey.Find(ctx, s.client); errors.Is(err, survey.ErrNoDNS) {
		now.dns, err = new(survey.DNS), nil
	}
	if err == nil {
		now.operator, err = s.findOperator(ctx)
	}
	if err == nil {
		now.resources, err = kube.CoreDNS.List(ctx, s.client, kube.Selection{})
	}
	if ignoreNotFound(err) != nil { // Without the CRD there is no list.
		return nil, fmt.Errorf("reading the cluster at %s: %w", s.client.Host(), err)
	}
	now.resource, s.home = v1alpha1.InCharge(now.resources), now.home()
	return now, nil
}

func ours(w *survey.Workload) bool { return w.Labels[v1alpha1.ManagedByLabel] == v1alpha1.ManagedBy }

func (now *state) dnsIP() string {
	for _, service := range now.dns.Services {
		if service.Namespace == v1alpha1.Namespace && service.Name == manifests.ServiceName {
			return service.Spec.ClusterIP
		}
	}
	return ""
}

func (s *Session) showCluster(now *state) {
	s.heading("Cluster at %s", s.client.Host())
	s.showWorkloads(now.dns)
	if now.operator != nil {
		s.out.Linef("  The operator in %s has %d of %s ready, of %s.", now.home(),
			now.operator.Status.ReadyReplicas, words.Count(int(*now.operator.Spec.Replicas), "pod"), imageOf(&now.operator.Spec.Template))
	}
	if release := now.operatorRelease(); release != "" {
		s.out.Linef("  It belongs to the Helm release %s, and stays as it is.", release)
	}
}

func (s *Session) showWorkloads(dns *survey.DNS) {
	if len(dns.Workloads) == 0 {
		s.out.Linef("  It has no DNS.")
	}
	for _, w := range dns.Workloads {
		ready := slices.DeleteFunc(slices.Clone(w.Pods), func(p *survey.Pod) bool { return !p.Ready() })
		s.out.Linef("  %s %s has %d of %s ready, of %s.", w.Kind, survey.Name(w), len(ready), words.Count(w.Wanted, "pod"), w.Container.Image)
	}
}
