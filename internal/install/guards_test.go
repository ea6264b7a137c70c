package install

import (
	"fmt"
	"net/netip"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/survey"
)

const ourLabel = "app.kubernetes.io/managed-by: keeldns-operator"

func stateOf(t *testing.T, service, app string, w *survey.Workload) *state {
	return &state{dns: &survey.DNS{Workloads: []*survey.Workload{w}, Services: []*corev1.Service{decode[corev1.Service](t,
		fmt.Sprintf("{metadata: {namespace: kube-system, name: %s}, spec: {clusterIP: 10.96.0.10, selector: {k8s-app: %s}}}", service, app))}}}
}

func workload(name, labels, app, arg string) string {
	return fmt.Sprintf(`{metadata: {namespace: kube-system, name: %s, labels: {%s}},
 spec: {replicas: 2, template: {metadata: {labels: {k8s-app: %s}}, spec: {containers: [{name: dns, args: [%q]}]}}}}`, name, labels, app, arg)
}

func TestStranger(t *testing.T) {
	for name, c := range map[string]struct {
		service, deployment, labels, app string
		want                             bool
	}{
		"kubeadm's":               {"kube-dns", "coredns", "", "kube-dns", false},
		"ours, beside it":         {"kube-dns", "keeldns", ourLabel, "kube-dns", false},
		"the chart's label":       {"kube-dns", "coredns", "", "coredns", true},
		"the chart's name":        {"kube-dns", "coredns-kube-dns", "", "coredns", true},
		"a Service of other name": {"coredns", "coredns", "", "kube-dns", true},
	} {
		t.Run(name, func(t *testing.T) {
			w := survey.OfDeployment(decode[appsv1.Deployment](t, workload(c.deployment, c.labels, c.app, "-quiet")))
			if got := stateOf(t, c.service, c.app, w).stranger() != nil; got != c.want {
				t.Errorf("got %t, want %t", got, c.want)
			}
		})
	}
}

func TestDroppedAddresses(t *testing.T) {
	same, other := []netip.Addr{netip.MustParseAddr("169.254.25.10")}, []netip.Addr{netip.MustParseAddr("169.254.20.10")}
	for name, c := range map[string]struct {
		labels string
		wanted []netip.Addr
		want   string
	}{
		"ours, removed":         {ourLabel, nil, "[169.254.25.10]"},
		"ours, kept":            {ourLabel, same, "[]"},
		"another's, left alone": {"", nil, "[]"},
		"another's, moved":      {"", other, "[169.254.25.10]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := survey.OfDaemonSet(decode[appsv1.DaemonSet](t, workload(manifests.AgentsName, c.labels, manifests.AgentsName, "-localip=169.254.25.10,10.96.0.10")))
			if got := fmt.Sprint(stateOf(t, "kube-dns", "kube-dns", w).droppedAddresses(c.wanted)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
