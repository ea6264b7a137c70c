//go:build linux

package cluster

import (
	"testing"
)

// TryKubectl runs kubectl as the administrator.
func (c *Cluster) TryKubectl(args ...string) (string, error) {
	return c.Control.Run("", append([]string{"kubectl"}, args...)...)
}

// Kubectl is TryKubectl for a command that must succeed.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := c.TryKubectl(args...)
	Check(t, err)
	return out
}

// Apply applies a manifest.
func (c *Cluster) Apply(t testing.TB, manifest string) {
	t.Helper()
	Check(t, c.apply(manifest))
}

func (c *Cluster) apply(manifest string) error {
	_, err := c.Control.Run(manifest, "kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-")
	return err
}

// Delete deletes the objects of a manifest, and waits for their pods to go.
func (c *Cluster) Delete(t testing.TB, manifest string) {
	t.Helper()
	_, err := c.Control.Run(manifest, "kubectl", "delete", "--cascade=foreground", "--timeout="+patience.String(), "--filename=-")
	Check(t, err)
}

// AwaitRollout waits for a workload in kube-system, such as deployment/coredns, to have all its new pods.
func (c *Cluster) AwaitRollout(t testing.TB, workload string) {
	t.Helper()
	c.Kubectl(t, "rollout", "status", "--namespace=kube-system", "--timeout="+patience.String(), workload)
}
