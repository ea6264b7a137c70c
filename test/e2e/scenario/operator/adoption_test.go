//go:build e2e && linux

package operator

import (
	"regexp"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

// TestOldCoreDNS starts from an old release that has an autoscaler, and no node to spare.
func TestOldCoreDNS(t *testing.T) {
	const (
		old, newer = cluster.Registry + "/coredns:1.6.9", cluster.Registry + "/coredns:1.8.4"
		scaled     = "get horizontalpodautoscaler coredns --output=jsonpath={.spec.scaleTargetRef.name}"
	)
	s := start(t)
	s.Load(t, old, cluster.CoreDNSImage(t))
	s.Load(t, newer, cluster.CoreDNSImage(t))
	// max_concurrent became a default in 1.7.0.
	corefile := regexp.MustCompile(` \{\s*max_concurrent 1000\s*\}`).ReplaceAllString(s.corefile(t), "")
	s.setCorefile(t, corefile)
	s.harden(t, old)
	s.kubectl(t, "autoscale deployment coredns --min=3 --max=3")

	s.lossless(t, "a take-over that fails walks back", func(t *testing.T) {
		resource := `{"apiVersion": "addons.x-k8s.io/v1alpha1", "kind": "CoreDNS", "metadata": {"name": "cluster", "namespace": "kube-system"}, "spec": ` + failsAfterTrial + `}`
		if out, err := s.Control.Run(resource, s.Program(t), "install", "-f", "-", "--image", image); err == nil || !strings.Contains(err.Error(), "the replica keeldns-") {
			t.Fatalf("got %v\n%s", err, out)
		}
		s.awaitStall(t, v1alpha1.ReasonRefused, "the replica keeldns-")
		s.expect(t, "get deployments --output=name", "deployment.apps/coredns")
		s.awaitSpread(t, old)
		s.expect(t, scaled, "coredns")
	})
	s.step(t, "a new release migrates the Corefile", func(t *testing.T) {
		s.setSpec(t, `{"patches": null, "version": "1.8.4", "image": "`+newer+`"}`)
		s.awaitReady(t)
		s.expect(t, "get configmap coredns --output=jsonpath={.data.Corefile-backup}", strings.TrimSpace(corefile))
		if got := s.corefile(t); !strings.Contains(got, "max_concurrent 1000") {
			t.Errorf("the Corefile is:\n%s", got)
		}
	})
	s.lossless(t, "the autoscaler follows a change of engine", func(t *testing.T) {
		s.setSpec(t, `{"version": null, "image": null}`)
		s.awaitReady(t)
		s.expect(t, scaled, "keeldns")
	})
	s.step(t, "autoscale follows the nodes", func(t *testing.T) {
		const replicas = "get deployment keeldns --output=jsonpath={.spec.replicas}"
		s.setSpec(t, `{"autoscale": {"linear": {"nodesPerReplica": 0.75}}}`)
		s.expect(t, replicas, "4")
		s.expect(t, scaled, "keeldns-none")
		s.kubectl(t, "cordon "+s.Nodes[0].Name)
		s.expect(t, replicas, "3")
	})
}
