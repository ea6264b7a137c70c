//go:build linux

package cluster

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// TryKubectl runs kubectl as the administrator.
func (c *Cluster) TryKubectl(args ...string) (string, error) {
	return c.Control.Run("", append([]string{"kubectl"}, args...)...)
}

// Kubectl is TryKubectl for a command that must succeed.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := c.TryKubectl(args...)
	check(t, err)
	return out
}

// Apply applies a manifest.
func (c *Cluster) Apply(t testing.TB, manifest string) {
	t.Helper()
	check(t, c.apply(manifest))
}

func (c *Cluster) apply(manifest string) error {
	_, err := c.Control.Run(manifest, "kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-")
	return err
}

// Delete deletes the objects of a manifest, and waits for their pods to go.
func (c *Cluster) Delete(t testing.TB, manifest string) {
	t.Helper()
	_, err := c.Control.Run(manifest, "kubectl", "delete", "--cascade=foreground", "--timeout="+patience.String(), "--filename=-")
	check(t, err)
}

// Pods lists the pods with a label, such as k8s-app=kube-dns, in every namespace.
func (c *Cluster) Pods(selector string) ([]corev1.Pod, error) {
	out, err := c.TryKubectl("get", "pods", "--all-namespaces", "--output=json", "--selector="+selector)
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	err = json.Unmarshal([]byte(out), &list)
	return list.Items, err
}

// AwaitPods waits until there are so many pods with a label, all ready and none on its way out.
func (c *Cluster) AwaitPods(t testing.TB, selector string, count int) []corev1.Pod {
	t.Helper()
	pods, err := c.awaitPods(selector, count)
	check(t, err)
	return pods
}

func (c *Cluster) awaitPods(selector string, count int) (pods []corev1.Pod, err error) {
	err = c.retry(func() error {
		if pods, err = c.Pods(selector); err != nil {
			return err
		}
		for _, pod := range pods {
			if !serving(pod) {
				return fmt.Errorf("pod %s is not ready", pod.Name)
			}
		}
		if len(pods) != count {
			return fmt.Errorf("%d pods have %s, not %d", len(pods), selector, count)
		}
		return nil
	})
	return pods, err
}

func serving(pod corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}

// AwaitRollout waits for a workload in kube-system, such as deployment/coredns, to have all its new pods.
func (c *Cluster) AwaitRollout(t testing.TB, workload string) {
	t.Helper()
	c.Kubectl(t, "rollout", "status", "--namespace=kube-system", "--timeout="+patience.String(), workload)
}
