package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/internal/words"
)

// plan is all that an install will do.
type plan struct {
	now      *state
	input    *Input
	image    string
	dns      *manifests.DNS
	operator []step
	resource step
}

// Install brings the operator and its resource to what is asked, and returns once a pod resolves. With no input the
// resource stays as it is, or gets the defaults. With no image the operator's stays.
func (s *Session) Install(ctx context.Context, input *Input, image string) error {
	p, err := s.plan(ctx, input, image)
	if err != nil {
		return err
	}
	s.showPlan(p)
	if err := s.mayTakeOver(p.now); err != nil {
		return err
	}
	if err := s.mayChangeAgents(ctx, p.now, agentAddresses(p.dns)); err != nil || s.endsDryRun() {
		return err
	}
	if p.now.operator != nil {
		if err := errors.Join(s.retryPulls(ctx, s.home, operator.Selector), s.retryPulls(ctx, v1alpha1.Namespace, serverPods), s.retryPulls(ctx, v1alpha1.Namespace, agentPods)); err != nil {
			return err
		}
	}
	// The resource comes second, so that an operator that cannot run leaves nothing to undo.
	if err := s.installOperator(ctx, p.operator, p.now.operator); err != nil {
		return err
	}
	if err := s.take(ctx, p.resource); err != nil {
		return err
	}
	if live := p.now.resource; live != nil && (stalled(live) || slices.ContainsFunc(p.operator, func(s step) bool { return s.verb != keep })) {
		if err := s.forgetVerdict(ctx, live); err != nil {
			return err
		}
	}
	r, err := s.follow(ctx, p.resource.name, v1alpha1.ConditionReady)
	if err != nil {
		return fmt.Errorf("%w\n%s", err, aftermath(r))
	}
	if err := s.lookUp(ctx, p.image, r.Status); err != nil {
		return err
	}
	warn(s.out, slices.DeleteFunc(r.Status.Errors, func(e string) bool { return slices.Contains(p.dns.Warnings, e) })...)
	s.out.Line(terminal.Green.Of("DNS answers at %s", r.Status.DNSIP),
		terminal.Plain.Of(", from %s of %s.", words.Count(int(r.Status.Replicas), "replica"), r.Status.Image))
	return nil
}

func aftermath(r *v1alpha1.CoreDNS) string {
	const next = "The operator goes on trying. Run install again to follow it or to change the resource, or uninstall"
	switch {
	case r == nil || r.Status.Conditions == nil:
		return next
	case r.Status.Healthy:
		return fmt.Sprintf("DNS is still served, by %s. %s", words.Count(int(r.Status.Answering), "replica"), next)
	}
	return "No replica answers. " + next
}

func (s *Session) plan(ctx context.Context, input *Input, image string) (p *plan, err error) {
	if input != nil && input.noProvider() {
		return nil, input.source.At("dns", "provider").Errorf("none leaves the operator no replicas to run; for the node agent alone, use keeldns render")
	}
	p = &plan{input: input, image: image}
	if p.now, err = s.inspect(ctx); err != nil {
		return nil, err
	}
	priorityClass, err := p.fillIn()
	if err != nil {
		return nil, err
	}
	wanted := p.input.named(defaultName)
	if live := p.now.resource; live != nil {
		if wanted = p.input.named(live.Name); wanted.Name != live.Name {
			return nil, p.input.source.At("metadata", "name").Errorf(
				"the operator follows the resource %q, and would pass over a second; use that name", live.Name)
		}
	}
	if p.dns, err = s.rehearse(ctx, p, wanted); err != nil {
		return nil, err
	}
	p.resource = planResource(p.now.resource, wanted)
	if err := p.respectHelm(); err != nil || p.now.operatorRelease() != "" {
		return p, err
	}

	objects, err := operatorObjects(p.now.home(), p.image, priorityClass)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		next, err := s.planObject(ctx, object)
		if err != nil {
			return nil, err
		}
		p.operator = append(p.operator, next)
	}
	return p, nil
}

// fillIn takes what was not given from the cluster. It also chooses the operator's priority class.
func (p *plan) fillIn() (priorityClass string, err error) {
	if operator := p.now.operator; operator != nil {
		p.image, priorityClass = cmp.Or(p.image, imageOf(&operator.Spec.Template)), operator.Spec.Template.Spec.PriorityClassName
	}
	if p.image == "" {
		return "", errNoImage
	}
	if p.input == nil {
		p.input = new(Input)
		if live := p.now.resource; live != nil {
			p.input.resource.Spec = *live.Spec.DeepCopy()
			p.input.resource.Spec.HandBack = false // An uninstall that did not finish has left it.
		} else if slices.ContainsFunc(p.now.dns.Workloads, ours) {
			return "", errors.New("the resource that described this DNS is gone, and the defaults may not be what it said; give one with -f")
		}
	}
	if p.input.rke != nil { // The operator is the autoscaler.
		priorityClass = p.input.rke.AutoscalerPriorityClass
	}
	return priorityClass, nil
}

// rehearse renders as the operator will, so that what it would refuse is refused before anything changes.
func (s *Session) rehearse(ctx context.Context, p *plan, wanted *v1alpha1.CoreDNS) (*manifests.DNS, error) {
	cluster, configName := manifests.Cluster{Image: p.image}, manifests.Name
	for _, w := range p.now.dns.Workloads {
		if !w.Agent {
			cluster.Replicas += int32(w.Wanted)
		}
		if named(w, survey.Deployment, manifests.Name) {
			if cluster.Predecessor = &w.Template.Spec; !ours(w) && w.Wanted > 0 {
				configName = manifests.MountedConfig(cluster.Predecessor)
			}
		}
	}
	var err error
	if cluster.Config, err = find(ctx, s, kube.ConfigMaps, v1alpha1.Namespace, configName); err != nil {
		return nil, err
	}
	cluster.Replicas = max(cluster.Replicas, manifests.DefaultReplicas)
	cluster.DNSIP, _ = netip.ParseAddr(p.now.dnsIP())
	if asked, err := netip.ParseAddr(wanted.Spec.DNSIP); err == nil && cluster.DNSIP.IsValid() && asked != cluster.DNSIP {
		return nil, errors.New(p.input.locate(fmt.Sprintf(
			"dnsIP is %s, but the Service %s has %s, and pods would lose DNS if that changed", asked, manifests.ServiceName, cluster.DNSIP)))
	}
	return p.input.render(wanted, cluster)
}

func (s *Session) showPlan(p *plan) {
	s.showCluster(p.now)
	s.heading("Plan")
	s.show(append(slices.Clone(p.operator), p.resource))

	spec, replicas := p.input.resource.Spec, "as many replicas as autoscale gives"
	if spec.Autoscale == nil {
		replicas = words.Count(int(*p.dns.Deployment.Spec.Replicas), "replica")
	}
	s.out.Linef("  DNS will have %s, of %s.", replicas, imageOf(&p.dns.Deployment.Spec.Template))
	if agents := manifests.First[*appsv1.DaemonSet](p.dns.NodeObjects); agents != nil {
		s.out.Linef("  An agent on each node answers at %s.", words.List(texts(agentAddresses(p.dns))))
	}
	for _, w := range p.now.dns.Workloads {
		switch {
		case ours(w) || w.Wanted == 0:
		case named(w, survey.Deployment, manifests.Name):
			s.out.Linef("  It takes over from %s %s, a replica at a time. keeldns uninstall brings that back.", w.Kind, survey.Name(w))
		case named(w, survey.DaemonSet, manifests.AgentsName) && spec.NodeLocal != nil:
			s.out.Linef("  It takes over from %s %s, but not its Corefile: any stub zones there belong in stubDomains.", w.Kind, survey.Name(w))
		}
	}
	warn(s.out, p.input.warnings(p.dns)...)
	if p.input.rke != nil {
		s.heading("RKE")
		for _, line := range p.input.rke.Advice() {
			s.out.Linef("  %s", line)
		}
	}
}

func texts(addresses []netip.Addr) (all []string) {
	for _, address := range addresses {
		all = append(all, address.String())
	}
	return all
}
