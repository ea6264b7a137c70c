package install

import (
	"cmp"
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

// findOperator looks in every namespace, since the chart puts the operator in its release's. It gives nil if there is none.
func (s *Session) findOperator(ctx context.Context) (*appsv1.Deployment, error) {
	var found []*appsv1.Deployment
	// A kustomization can change its name, and the kops manifest need not label it.
	err := kube.Deployments.Each(ctx, s.client, kube.Selection{Fields: "metadata.name=" + operator.Name}, func(d appsv1.Deployment) { found = append(found, &d) })
	if err == nil {
		err = kube.Deployments.Each(ctx, s.client, kube.Selection{Labels: operator.Selector, Fields: "metadata.name!=" + operator.Name},
			func(d appsv1.Deployment) { found = append(found, &d) })
	}
	if err != nil {
		return nil, err
	}
	return soleOperator(found)
}

// soleOperator refuses what would end in two operators that undo each other's work, or in none that can hand DNS back.
func soleOperator(found []*appsv1.Deployment) (*appsv1.Deployment, error) {
	var names []string
	for _, d := range found {
		names = append(names, survey.Name(d))
	}
	switch {
	case len(found) == 0:
		return nil, nil
	case len(found) > 1:
		return nil, fmt.Errorf("the Deployments %s are each an operator; delete all but one, which leaves DNS as it is", words.List(names))
	case found[0].Name != operator.Name:
		return nil, fmt.Errorf("the operator is the Deployment %s, and keeldns manages only one named %s; "+
			"change the resource with kubectl, and set its spec.handBack to have the earlier DNS back", names[0], operator.Name)
	}
	return found[0], nil
}

// home is the operator's namespace, or the one that it is to have.
func (now *state) home() string {
	if now.operator != nil {
		return now.operator.Namespace
	}
	return operator.Namespace
}

// lastHome also finds the namespace after an uninstall that was cut short. The binding names it, and goes after all that is there.
func (s *Session) lastHome(ctx context.Context, now *state) (string, error) {
	if now.operator != nil {
		return now.home(), nil
	}
	bindings := kube.Resource[rights]{Prefix: "/apis/rbac.authorization.k8s.io/v1", Plural: "clusterrolebindings"}
	binding, err := find(ctx, s, bindings, "", operator.Name)
	if err != nil {
		return "", fmt.Errorf("reading ClusterRoleBinding %s: %w", operator.Name, err)
	}
	for _, subject := range cmp.Or(binding, new(rights)).Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == operator.Name {
			return subject.Namespace, nil
		}
	}
	return now.home(), nil
}

// operatorRelease names the Helm release that has the operator, if one does. Its objects are then not ours to change.
func (now *state) operatorRelease() string {
	if now.operator == nil {
		return ""
	}
	return survey.HelmRelease(now.operator)
}

// resourceRelease is the same for the resource.
func (now *state) resourceRelease() string {
	if now.resource == nil {
		return ""
	}
	return survey.HelmRelease(now.resource)
}

// respectHelm refuses a change that a release's next upgrade would undo.
func (p *plan) respectHelm() error {
	if release := p.now.operatorRelease(); release != "" && p.image != imageOf(&p.now.operator.Spec.Template) {
		return fmt.Errorf("the operator belongs to the Helm release %s in %s; set the image there, and leave out --image", release, p.now.home())
	}
	if release := p.now.resourceRelease(); release != "" && p.resource.verb != keep {
		return fmt.Errorf("the resource belongs to the Helm release %s; change operator.resource.spec there", release)
	}
	return nil
}
