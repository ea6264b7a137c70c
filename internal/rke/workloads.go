package rke

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/autoscale"
	"github.com/keeldns/keeldns/internal/yamlfile"
)

// onWorkers keeps replicas off the nodes that RKE gave only other roles. Unlike RKE's own rule it also allows a node
// with no role at all, so that the same file serves in a cluster that RKE did not make.
const onWorkers = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "coredns", "namespace": "kube-system"},
"spec": {"template": {"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
  {"matchExpressions": [{"key": "node-role.kubernetes.io/worker", "operator": "Exists"}]},
  {"matchExpressions": [
    {"key": "node-role.kubernetes.io/controlplane", "operator": "DoesNotExist"},
    {"key": "node-role.kubernetes.io/etcd", "operator": "DoesNotExist"}]}
]}}}}}}}`

const rollingUpdate = "RollingUpdate"

func (t *translation) replicas() error {
	spec, dns := &t.Spec, t.dns
	spec.Upstreams, spec.ReverseCIDRs = texts(dns.Upstreams), texts(dns.ReverseCIDRs)
	for domain, servers := range dns.StubDomains {
		if spec.StubDomains == nil {
			spec.StubDomains = map[string][]string{}
		}
		spec.StubDomains[domain] = texts(servers)
	}
	spec.NodeSelector, spec.Tolerations = dns.NodeSelector, dns.Tolerations
	if len(spec.Tolerations) == 0 { // As under RKE, where node_selector may rely on it to reach tainted nodes.
		spec.Tolerations = []corev1.Toleration{
			{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
			{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		}
	}
	spec.Patches = []runtime.RawExtension{{Raw: []byte(onWorkers)}}

	kind, limits, err := dns.Strategy.resolve(t.block.At("update_strategy"), string(appsv1.RecreateDeploymentStrategyType))
	if kind != "" {
		spec.UpdateStrategy = &appsv1.DeploymentStrategy{Type: appsv1.DeploymentStrategyType(kind), RollingUpdate: (*appsv1.RollingUpdateDeployment)(limits)}
	}
	return errors.Join(err, t.autoscale())
}

func (t *translation) autoscale() error {
	l := cmp.Or(t.dns.Linear, linear{CoresPerReplica: 128, NodesPerReplica: 4, Min: 1, PreventSinglePointFailure: true})
	if autoscale.Linear(l).Validate() != nil { // Its message has the resource's names for the fields.
		return t.block.At("linear_autoscaler_params").Errorf(
			"give cores_per_replica or nodes_per_replica, no negative number, and no max below min; RKE fills in nothing here")
	}
	t.Spec.Autoscale = &v1alpha1.Autoscale{Linear: new(v1alpha1.Linear(l))}
	return nil
}

func (t *translation) nodeLocal() error {
	n, block, options := t.dns.NodeLocal, t.block.At("nodelocal"), t.block.At("options")
	t.unused(options, "since the node agents have no autoscaler", "nodelocal_autoscaler_priority_class_name")
	if !n.Address.IsValid() {
		const why = "without nodelocal.ip_address"
		t.unused(block, why, "node_selector", "update_strategy", "node_local_dns_priority_class_name")
		t.unused(options, why, "nodelocal_priority_class_name")
		return nil
	}
	if n.PriorityClass != "" {
		t.unused(options, "beside node_local_dns_priority_class_name", "nodelocal_priority_class_name")
	}
	if len(n.NodeSelector) > 0 {
		t.warn(block.At("node_selector"), "pods on other nodes will have no DNS, unless their kubelets keep --cluster-dns=%s", t.Spec.DNSIP)
	}
	local := &v1alpha1.NodeLocal{
		Address: n.Address.String(), NodeSelector: n.NodeSelector, PriorityClassName: cmp.Or(n.PriorityClass, t.dns.Options.NodeLocal),
	}
	if t.services.ipvs { // IPVS owns the Service's address.
		local.ServeDNSIP = new(false)
	}
	kind, limits, err := n.Strategy.resolve(block.At("update_strategy"), string(appsv1.OnDeleteDaemonSetStrategyType))
	if kind != "" {
		local.UpdateStrategy = &appsv1.DaemonSetUpdateStrategy{Type: appsv1.DaemonSetUpdateStrategyType(kind), RollingUpdate: (*appsv1.RollingUpdateDaemonSet)(limits)}
	}
	t.Spec.NodeLocal = local
	return err
}

// limits converts to the rolling update of either kind of workload.
type limits struct{ MaxUnavailable, MaxSurge *intstr.IntOrString }

// resolve gives no kind for a strategy that says nothing, which leaves keeldns's own. other is the kind that is not rolling.
func (s strategy) resolve(at yamlfile.Value, other string) (kind string, l *limits, err error) {
	given := limits{cmp.Or(s.Rolling.MaxUnavailable, s.RancherRolling.MaxUnavailable), cmp.Or(s.Rolling.MaxSurge, s.RancherRolling.MaxSurge)}
	kinds := []string{rollingUpdate, other}
	switch i := slices.IndexFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, cmp.Or(s.Type, rollingUpdate)) }); {
	case i < 0:
		return "", nil, at.At("strategy").Errorf("%q is no strategy here; %s", s.Type, yamlfile.Suggest(s.Type, kinds))
	case limits(s.Rolling) != limits{} && limits(s.RancherRolling) != limits{}:
		return "", nil, at.Errorf("give rollingUpdate or rolling_update, not both")
	case kinds[i] == other && given != limits{}:
		return "", nil, at.Errorf("strategy %s takes no rollingUpdate", other)
	case kinds[i] == other:
		return other, nil, nil
	case given == limits{}:
		return "", nil, nil
	}
	return rollingUpdate, &given, nil
}
