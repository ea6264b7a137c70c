//go:build e2e && linux

package doctor

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/e2e/scenario/internal/crowd"
)

const (
	manyPods = 30000
	// headless of the Services have sliceSize endpoints each.
	headless, sliceSize = 1000, 30
	// lostNodes are down, as a few of a large cluster's always are. Nothing is at lostAddress on the nodes' network.
	lostNodes, lostAddress = 5, "192.168.99.250"
)

// BenchmarkLargeCluster times doctor on a healthy cluster with an agent on each node. It needs GNU time.
func BenchmarkLargeCluster(b *testing.B) {
	c := cluster.Start(b, cluster.Options{})
	c.Load(b, keeldnsImage, cluster.KeeldnsImage(b))
	const resource = "{apiVersion: addons.x-k8s.io/v1alpha1, kind: CoreDNS, spec: {antiAffinity: Required, nodeLocal: {}, resources: {limits: {memory: 170Mi}}}}"
	_, err := c.Control.Run(resource, c.Program(b), "install", "-f", "-", "--timeout=5m", "--image", keeldnsImage)
	cluster.Check(b, err)
	client, err := kube.New(c.Config)
	cluster.Check(b, err)
	crowd.Create(b, client, "/api/v1/namespaces/default/pods", manyPods, waitingPod)
	crowd.Create(b, client, "/api/v1/namespaces/default/services", crowd.Services, service)
	crowd.Create(b, client, "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", headless, slice)
	addNodes(b, c, client)

	usage := filepath.Join(c.Dir(), "usage")
	examine := func() (string, error) {
		// Only the real nodes' agents can be looked into.
		return c.Control.Run("", "time", "--format=%U %S %M", "--output="+usage, c.Program(b), "doctor", fmt.Sprint("--pods=", len(c.Nodes)))
	}
	var report string
	c.Eventually(b, func() error { report, err = examine(); return err })
	b.Log("\n" + report)
	for _, want := range []string{
		fmt.Sprintf("the pods of %d nodes ask", crowd.Nodes-lostNodes+len(c.Nodes)),
		"2 replicas asked for the 10 Services that changed last",
		fmt.Sprintf("Services and %d pods", manyPods+crowd.Nodes+2*len(c.Nodes)+3),
	} {
		if !strings.Contains(report, want) {
			b.Errorf("the report lacks %q", want)
		}
	}
	var seconds, peak float64
	for b.Loop() {
		_, err := examine()
		cluster.Check(b, err)
		text, err := os.ReadFile(usage)
		cluster.Check(b, err)
		var user, system, kibibytes float64
		_, err = fmt.Sscan(string(text), &user, &system, &kibibytes)
		cluster.Check(b, err)
		seconds, peak = seconds+user+system, max(peak, kibibytes)
	}
	b.ReportMetric(seconds/float64(b.N), "CPU-s/op")
	b.ReportMetric(peak/1024, "peak-MiB")
}

// waitingPod is for a scheduler that does not exist.
func waitingPod(i int) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", i)},
		Spec:       corev1.PodSpec{SchedulerName: "none", AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

func service(i int) corev1.Service {
	s := crowd.HeadlessService(i)
	if i >= headless { // The label spares three kube-proxies the rules.
		s.Spec.ClusterIP, s.Labels["service.kubernetes.io/service-proxy-name"] = "", "none"
	}
	return s
}

func slice(i int) discoveryv1.EndpointSlice {
	name := crowd.HeadlessService(i).Name
	s := discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name, corev1.IsHeadlessService: ""}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for n := range sliceSize {
		s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{netip.AddrFrom4([4]byte{10, 128 + byte(i>>8), byte(i), 1 + byte(n)}).String()},
			NodeName:  new(crowd.NodeName(n)), Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: "default", Name: waitingPod(i*sliceSize + n).Name},
		})
	}
	return s
}

// addNodes makes nodes that share the real ones' kubelets. Each has a copy of a real agent's pod, which comes first so
// that the DaemonSet makes none, and whose name sorts after the real ones.
func addNodes(b *testing.B, c *cluster.Cluster, client *kube.Client) {
	agent := c.AwaitPods(b, "k8s-app=node-local-dns", len(c.Nodes))[0]
	keepAlive(b, client)
	const pods = "/api/v1/namespaces/kube-system/pods"
	cluster.Check(b, crowd.Each(crowd.Nodes, func(i int) error {
		node, pod := crowd.LostNode(i), agent.DeepCopy()
		pod.ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprint("node-local-dns-zzzzzz", i), Labels: agent.Labels, OwnerReferences: agent.OwnerReferences}
		pod.Spec.NodeName, pod.Spec.Affinity = node.Name, nil
		address := c.Nodes[i%len(c.Nodes)].Address
		if i < lostNodes {
			address, pod.Status.Conditions = lostAddress, nil
		} else {
			node.Spec.Taints = []corev1.Taint{{Key: "make-believe", Effect: corev1.TaintEffectNoSchedule}}
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
		if err := crowd.Send(b.Context(), client, http.MethodPost, pods, pod); err != nil {
			return err
		}
		if err := crowd.Send(b.Context(), client, http.MethodPut, pods+"/"+pod.Name+"/status", pod); err != nil {
			return err
		}
		return crowd.Send(b.Context(), client, http.MethodPost, "/api/v1/nodes", node)
	}))
}

// keepAlive renews the nodes' leases as their kubelets would, but half as often.
func keepAlive(b *testing.B, client *kube.Client) {
	const turns = 20 // One a second.
	var renewing sync.WaitGroup
	b.Cleanup(renewing.Wait)
	renewing.Go(func() {
		ticks := time.Tick(time.Second)
		for turn := 0; b.Context().Err() == nil; turn++ {
			err := crowd.Each(crowd.Nodes/turns, func(i int) error { return renew(b.Context(), client, i*turns+turn%turns) })
			if err != nil && b.Context().Err() == nil {
				b.Error(err)
				return
			}
			<-ticks
		}
	})
}

func renew(ctx context.Context, client *kube.Client, node int) error {
	if node < lostNodes {
		return nil
	}
	name, leases := crowd.NodeName(node), kube.Resource[struct{}]{Prefix: "/apis/coordination.k8s.io/v1", Plural: "leases"}
	lease := fmt.Appendf(nil, "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %s}, spec: {renewTime: %q}}", name, time.Now().Format(metav1.RFC3339Micro))
	_, err := leases.Patch(ctx, client, corev1.NamespaceNodeLease, name, kube.Change{Type: types.ApplyPatchType, Body: lease, Manager: "test"})
	return err
}
