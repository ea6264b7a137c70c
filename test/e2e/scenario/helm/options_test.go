//go:build e2e && linux

package helm_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/e2e/scenario/internal/crowd"
)

type serviceMonitor struct {
	Spec struct {
		Selector  metav1.LabelSelector
		Endpoints []struct{ Port string }
	}
}

// expectMonitors goes Prometheus's way, from each ServiceMonitor through its Services to a named port of their pods.
func (s site) expectMonitors(t *testing.T) {
	client, err := kube.New(s.Config)
	cluster.Check(t, err)
	monitors, err := kube.Resource[serviceMonitor]{Prefix: "/apis/monitoring.coreos.com/v1", Plural: "servicemonitors"}.List(t.Context(), client, kube.Selection{})
	cluster.Check(t, err)
	scraped := map[int32]int{}
	for _, monitor := range monitors {
		// A Service's slices have its labels.
		where := kube.Selection{Namespace: metav1.NamespaceSystem, Labels: metav1.FormatLabelSelector(&monitor.Spec.Selector)}
		cluster.Check(t, kube.EndpointSlices.Each(t.Context(), client, where, func(slice discoveryv1.EndpointSlice) {
			for _, port := range slice.Ports {
				if !slices.Contains(monitor.Spec.Endpoints, struct{ Port string }{*port.Name}) {
					continue
				}
				for _, endpoint := range slice.Endpoints {
					if *endpoint.Conditions.Ready {
						s.expectMetrics(t, endpoint.TargetRef, *port.Port)
						scraped[*port.Port]++
					}
				}
			}
		}))
	}
	if got, want := fmt.Sprint(scraped), "map[9153:2 9253:3 9353:3]"; got != want {
		t.Errorf("the pods scraped, by port, are %s, want %s", got, want)
	}
	if alerts := s.get(t, "prometheusrules", "{..rules[*].alert}"); !strings.Contains(alerts, "KeeldnsUpstreamDown") {
		t.Errorf("the alerts are %q", alerts)
	}
}

func (s site) expectMetrics(t *testing.T, pod *corev1.ObjectReference, port int32) {
	text, err := s.Get(fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:%d/proxy/metrics", pod.Namespace, pod.Name, port))
	if err != nil || !strings.Contains(string(text), "\ncoredns_") {
		t.Errorf("port %d of %s has no metrics of DNS: %v", port, pod.Name, err)
	}
}

// upgradeWithANodeDown has the node agents' DaemonSet want a pod that will never run.
func (s site) upgradeWithANodeDown(t *testing.T) {
	node := crowd.LostNode(0)
	node.APIVersion, node.Kind = "v1", "Node"
	manifest, err := json.Marshal(node)
	cluster.Check(t, err)
	s.Apply(t, string(manifest))
	s.Kubectl(t, "wait", "--namespace=kube-system", "daemonset/node-local-dns", "--for=jsonpath={.status.desiredNumberScheduled}=4")
	s.run(t, helm("upgrade coredns "+chart+" --reuse-values --set verify.rolloutSeconds=60")...)
}

// expectAutoscaler makes the autoscaler's requests as its pod's account, since the cluster has no image of it.
func (s site) expectAutoscaler(t *testing.T) {
	const name, target = "scaler-coredns-autoscaler", "coredns-kube-dns"
	s.run(t, helm("install scaler "+chart+ourImage+" --set deployment.enabled=false,deployment.name="+target+
		",autoscaler.enabled=true,autoscaler.image.pullPolicy=Never")...)
	var pods []corev1.Pod
	s.Eventually(t, func() (err error) {
		if pods, err = s.Pods("k8s-app=coredns-autoscaler"); err == nil && (len(pods) != 1 || pods[0].Spec.NodeName == "") {
			return errors.New("the autoscaler has no pod on a node")
		}
		return err
	})
	as := func(input, line string) string {
		out, err := s.Control.Run(input, strings.Fields("kubectl --namespace=kube-system --as=system:serviceaccount:kube-system:"+pods[0].Spec.ServiceAccountName+" "+line)...)
		cluster.Check(t, err)
		return out
	}
	const scale = "--raw=/apis/apps/v1/namespaces/kube-system/deployments/" + target + "/scale"
	as("", "get nodes")
	as("", "get configmap "+name)
	as(edit(t, as("", "get "+scale), `"spec":{"replicas":2}`, `"spec":{"replicas":3}`), "replace --filename=- "+scale)
	s.expectField(t, "deployment "+target, "{.spec.replicas}", "3")
}
