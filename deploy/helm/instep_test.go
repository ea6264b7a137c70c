//go:build e2e

package helm

import (
	"net/netip"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/internal/manifests"
)

// kubeadmNames has the chart use the renderer's names.
const kubeadmNames = "fullnameOverride: coredns\nk8sAppLabelOverride: kube-dns\n"

func typed[T any](t *testing.T, object tree) T {
	t.Helper()
	if object == nil {
		t.Fatalf("there is no %T", new(T))
	}
	return parse[T](t, []byte(asYAML(object)))
}

func same[T any](t *testing.T, what string, chart, renderer T) {
	t.Helper()
	if asYAML(chart) != asYAML(renderer) {
		t.Errorf("%s differs between the chart (-) and the renderer (+):\n%s", what, diff.Diff(chart, renderer))
	}
}

func split(t *testing.T, manifest []byte, err error) release {
	t.Helper()
	var objects []manifests.Object
	if err == nil {
		objects, err = manifests.Objects(manifest)
	}
	if err != nil {
		t.Fatal(err)
	}
	all := release{}
	for _, object := range objects {
		all[field(t, object, "{.kind}/{.metadata.name}")] = object
	}
	return all
}

// comparablePod leaves out what the coredns chart's values and conventions decide.
func comparablePod(pod corev1.PodSpec) corev1.PodSpec {
	c := &pod.Containers[0]
	// The chart's selectors have the release's name too.
	pod.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.LabelSelector = nil
	pod.TopologySpreadConstraints[0].LabelSelector = nil
	// Users' sidecars may run as root, so the chart says this of its own container.
	if pod.SecurityContext.RunAsNonRoot != nil {
		c.SecurityContext.RunAsNonRoot, pod.SecurityContext.RunAsNonRoot = pod.SecurityContext.RunAsNonRoot, nil
	}
	// The operator paces its own rollouts. The chart's replicas wait for a successor, and need the time for it.
	pod.TerminationGracePeriodSeconds, c.Lifecycle = nil, nil
	for i := range c.Ports {
		c.Ports[i].Name = ""
	}
	// The API server's defaults, which the chart spells out.
	c.ImagePullPolicy = ""
	c.LivenessProbe.PeriodSeconds = 0
	for _, probe := range []*corev1.Probe{c.LivenessProbe, c.ReadinessProbe} {
		probe.HTTPGet.Scheme, probe.SuccessThreshold = "", 0
	}
	return pod
}

func TestReplicasAreTheRenderers(t *testing.T) {
	for values, spec := range map[string]v1alpha1.Spec{"kernelCache: false": {}, "kernelCache: true": {KernelCache: true}} {
		t.Run(values, func(t *testing.T) {
			dns, err := manifests.Render(&v1alpha1.CoreDNS{Spec: spec}, manifests.Cluster{Image: image})
			if err != nil {
				t.Fatal(err)
			}
			chart := render(t, "keeldns", kubeadmNames+values)
			deployment := typed[appsv1.Deployment](t, chart["Deployment/coredns"])
			same(t, "the pod", comparablePod(deployment.Spec.Template.Spec), comparablePod(dns.Deployment.Spec.Template.Spec))
			same(t, "the number of replicas", deployment.Spec.Replicas, dns.Deployment.Spec.Replicas)
			same(t, "the role", typed[rbacv1.ClusterRole](t, chart["ClusterRole/coredns"]).Rules, manifests.First[*rbacv1.ClusterRole](dns.RBAC).Rules)
		})
	}
}

func TestNodeAgentIsTheRenderers(t *testing.T) {
	own, service := netip.MustParseAddr("169.254.20.10"), []netip.Addr{netip.MustParseAddr("10.96.0.10")}
	for name, c := range map[string]struct {
		values string
		node   manifests.Node
	}{
		"plain": {"", manifests.Node{ServiceAddresses: service}},
		"watching": {"watch: true", manifests.Node{
			ServiceAddresses: service, Watch: &manifests.NodeWatch{ConfigMap: "coredns", ServiceAccount: "coredns"},
		}},
		"all options": {
			`serveClusterIP: false, addresses: [169.254.20.10, "fd00:53::a"], stubDomains: {consul: ["127.0.0.1:8600"]},
  kernelCache: [veth*], nodeSelector: {pool: a}, priorityClassName: high`,
			manifests.Node{
				Addresses:   []netip.Addr{own, netip.MustParseAddr("fd00:53::a")},
				StubDomains: map[string][]netip.AddrPort{"consul": {netip.MustParseAddrPort("127.0.0.1:8600")}},
				KernelCache: []string{"veth*"}, NodeSelector: map[string]string{"pool": "a"}, PriorityClass: "high",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			chart := render(t, "keeldns", kubeadmNames+"service: {clusterIP: 10.96.0.10, selector: {k8s-app: kube-dns}}\nnodeLocal: {enabled: true, "+c.values+"}")
			c.node.Image = image
			manifest, err := c.node.YAML()
			for key, want := range split(t, manifest, err) {
				if chart[key] == nil {
					t.Errorf("the chart has no %s", key)
				}
				got := strings.Replace(field(t, chart[key], "{.spec}{.data}"), `"imagePullPolicy":"IfNotPresent",`, "", 1)
				same(t, key, strings.Split(got, ","), strings.Split(field(t, want, "{.spec}{.data}"), ","))
			}
		})
	}
}

func TestOperatorIsTheManifests(t *testing.T) {
	chart := render(t, "keeldns", "{deployment: {enabled: false}, operator: {enabled: true}}")
	manifest, err := operator.Manifest(image)
	// The chart keeps to its release's namespace, and away from kubeadm's role.
	ours := strings.NewReplacer("namespace: "+operator.Namespace, "namespace: kube-system", manifests.RoleName, "keeldns:coredns")
	objects := split(t, []byte(ours.Replace(string(manifest))), err)
	delete(objects, "Namespace/"+operator.Namespace)
	if len(chart) != len(objects) {
		t.Errorf("the chart has %d objects, and the manifest %d", len(chart), len(objects))
	}
	for key, want := range objects {
		const content = "{.kind}{.spec}{.rules}{.roleRef}{.subjects}"
		got := strings.Replace(field(t, chart[key], content), `"imagePullPolicy":"IfNotPresent",`, "", 1)
		same(t, key, strings.Split(got, ","), strings.Split(field(t, want, content), ","))
	}
}
