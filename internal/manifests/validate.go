package manifests

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

// validate also repeats the CRD's rules, since a resource that is rendered offline meets no API server.
func validate(spec *v1alpha1.Spec) error {
	var problems []error
	refuse := func(broken bool, format string, args ...any) {
		if broken {
			problems = append(problems, fmt.Errorf("spec."+format, args...))
		}
	}
	address := func(field, text string) {
		parsed, err := netip.ParseAddr(text)
		refuse(text != "" && (err != nil || parsed.Zone() != ""), "%s: %q is not an IP address", field, text)
	}
	strictness := func(field string, s v1alpha1.Strictness) {
		refuse(s != "" && s != v1alpha1.Required && s != v1alpha1.Preferred, "%s: %q is neither Required nor Preferred", field, s)
	}
	address("dnsIP", spec.DNSIP)
	address("loadBalancerIP", spec.LoadBalancerIP)
	if spec.NodeLocal != nil {
		address("nodeLocal.address", spec.NodeLocal.Address)
	}
	refuse(spec.DNSDomain != "" && !isDomain(spec.DNSDomain), "dnsDomain: %q is not a domain name", spec.DNSDomain)
	for _, name := range spec.TrialNames {
		refuse(!isDomain(name), "trialNames: %q is not a domain name", name)
	}
	strictness("antiAffinity", spec.AntiAffinity)
	strictness("zoneSpread", spec.ZoneSpread)
	refuse(spec.Replicas != nil && *spec.Replicas < 1, "replicas: must be at least 1")
	refuse(spec.Replicas != nil && spec.Autoscale != nil, "replicas: give replicas or autoscale, not both")
	if b := spec.DisruptionBudget; b != nil {
		refuse(b.MinAvailable != nil && b.MaxUnavailable != nil, "disruptionBudget: give minAvailable or maxUnavailable, not both")
		for _, count := range []*intstr.IntOrString{b.MinAvailable, b.MaxUnavailable} {
			n, err := intstr.GetScaledValueFromIntOrPercent(count, 100, true)
			refuse(count != nil && (err != nil || n < 0), "disruptionBudget: %q is neither a number of replicas nor a percentage", count)
		}
	}
	if u := spec.UpdateStrategy; u != nil {
		refuse(u.Type != "" && u.Type != appsv1.RollingUpdateDeploymentStrategyType && u.Type != appsv1.RecreateDeploymentStrategyType,
			"updateStrategy.type: %q is neither RollingUpdate nor Recreate", u.Type)
	}
	switch spec.ServiceType {
	case "", corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort:
		refuse(spec.LoadBalancerIP != "", "loadBalancerIP: needs serviceType LoadBalancer")
	case corev1.ServiceTypeLoadBalancer:
	default:
		refuse(true, "serviceType: %q is none of ClusterIP, NodePort and LoadBalancer", spec.ServiceType)
	}
	refuse(spec.KernelCache && spec.ChosenEngine() != v1alpha1.EngineKeeldns, "kernelCache: needs engine keeldns")
	return errors.Join(problems...)
}

func isDomain(text string) bool {
	return len(text) <= 253 && domainName.MatchString(strings.TrimSuffix(text, "."))
}
