package install

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keeldns/keeldns/internal/manifests"
)

// serverRole names the role and the binding of the replicas. They are not the operator's: the DNS that was there before
// may have made them, and whichever DNS stays needs them.
const serverRole = manifests.RoleName

// rights are the parts of a role or a binding that grant something.
type rights struct {
	Rules    []rbacv1.PolicyRule `json:"rules"`
	Subjects []rbacv1.Subject    `json:"subjects"`
}

// planRights adds what a live role or binding lacks, and takes nothing from it.
func planRights(live, wanted *unstructured.Unstructured) (step, error) {
	var has, needs rights
	for object, into := range map[*unstructured.Unstructured]*rights{live: &has, wanted: &needs} {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
			return step{}, err
		}
	}
	s := step{verb: keep, ref: refOf(wanted)}
	for _, rule := range needs.Rules {
		if !has.cover(rule) {
			has.Rules = append(has.Rules, rule)
			s.verb, s.change = update, set("/rules", has.Rules)
			s.details = append(s.details, fmt.Sprintf("add %v on %v", rule.Verbs, rule.Resources))
		}
	}
	for _, subject := range needs.Subjects {
		if !slices.Contains(has.Subjects, subject) {
			has.Subjects = append(has.Subjects, subject)
			s.verb, s.change = update, set("/subjects", has.Subjects)
			s.details = append(s.details, fmt.Sprintf("add %s %s/%s", subject.Kind, subject.Namespace, subject.Name))
		}
	}
	return s, nil
}

func (r rights) cover(rule rbacv1.PolicyRule) bool {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				if !slices.ContainsFunc(r.Rules, func(r rbacv1.PolicyRule) bool {
					return has(r.APIGroups, group) && has(r.Resources, resource) && has(r.Verbs, verb) && len(r.ResourceNames) == 0
				}) {
					return false
				}
			}
		}
	}
	return true
}
