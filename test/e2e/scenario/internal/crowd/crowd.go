//go:build e2e && linux

// Package crowd fills a test cluster with objects that have nothing behind them.
package crowd

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

// The size of a large cluster.
const (
	Nodes    = 1000
	Services = 10000
)

// Each does something for the numbers below count, many at a time.
func Each(count int, do func(int) error) error {
	var group errgroup.Group
	group.SetLimit(32)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// Send writes an object to a path of the API server.
func Send[T any](ctx context.Context, client *kube.Client, verb, path string, object T) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return client.Request(verb).AbsPath(path).SetHeader("Content-Type", "application/json").
		SetHeader("Accept", "application/vnd.kubernetes.protobuf").Body(body).Do(ctx).Error()
}

// Create makes so many objects.
func Create[T any](t testing.TB, client *kube.Client, path string, count int, object func(int) T) {
	t.Helper()
	began := time.Now()
	cluster.Check(t, Each(count, func(i int) error { return Send(t.Context(), client, http.MethodPost, path, object(i)) }))
	t.Logf("%d objects at %s in %.0f s", count, path, time.Since(began).Seconds())
}

// HeadlessService has no address to allocate, no endpoints to keep, and no rule for kube-proxy.
func HeadlessService(i int) corev1.Service {
	return corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("service-", i), Labels: map[string]string{"app.kubernetes.io/name": fmt.Sprint("app-", i)}},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Name: "http", Port: 80}}},
	}
}

// NodeName is that of LostNode(i).
func NodeName(i int) string { return fmt.Sprint("extra-", i) }

// LostNode is as large as a real one, with its list of images. It is already as the controllers would make a node that
// has no kubelet, so they have little to write, and no pod is sent to it.
func LostNode(i int) corev1.Node {
	name := NodeName(i)
	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi")}
	node := corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", "beta.kubernetes.io/os": "linux",
			corev1.LabelInstanceTypeStable: "large", corev1.LabelTopologyRegion: "north", corev1.LabelTopologyZone: fmt.Sprint("north-", i%3),
		}},
		Spec:   corev1.NodeSpec{Taints: []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room},
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: kind, Status: corev1.ConditionUnknown})
	}
	for n := range 25 {
		repository := fmt.Sprintf("%s/team/application-%d", cluster.Registry, n)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{repository + ":1", fmt.Sprintf("%s@sha256:%064d", repository, n)}})
	}
	return node
}
