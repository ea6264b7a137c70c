//go:build e2e && linux

package install

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/test/e2e/cluster"
)

const (
	stockImage = "registry.k8s.io/coredns/coredns:v1.8.4"
	// Nothing listens there on a node.
	absentImage = "127.0.0.1:1/keeldns:1"
)

// TestKops starts with no DNS at all.
func TestKops(t *testing.T) {
	s := start(t, cluster.Options{ServiceRange: netip.MustParsePrefix("100.64.0.0/13")})
	s.Load(t, stockImage, cluster.CoreDNSImage(t))
	file := input(t, "kops-resource.yaml")

	step(t, "render", func(t *testing.T) {
		manifest := s.succeeds(t, file, "render")
		_, err := s.Control.Run(manifest, "kubectl", "apply", "--filename=-")
		cluster.Check(t, err)
		s.expectPods(t, cluster.DNSPods, 4, stockImage)
		s.AwaitDNS(t)
		s.expectDNS(t)
		s.Delete(t, manifest)
	})
	step(t, "dry run", func(t *testing.T) {
		s.succeeds(t, file, "install --dry-run --image "+image,
			"It has no DNS", "create  CoreDNS kube-system/coredns-operator", "DNS will have 4 replicas, of "+stockImage, "nothing was changed")
		s.expectNoOperator(t)
	})
	step(t, "image that cannot be pulled", func(t *testing.T) {
		s.fails(t, file, "install --timeout 12s --image "+absentImage, "cannot pull the image "+absentImage, "connection refused", "DNS was not touched")
	})
	step(t, "install", func(t *testing.T) {
		s.succeeds(t, file, "install --image "+image, "which could not pull an image", "DNS answers at 100.64.0.10, from 4 replicas of "+stockImage)
		s.expectDNS(t)
	})
	step(t, "once more", func(t *testing.T) {
		const versions = "coredns,deployments,services,configmaps --output=custom-columns=:metadata.name,:metadata.resourceVersion"
		before := s.get(t, versions)
		if out := s.succeeds(t, file, "install --image "+image); strings.Contains(out, "create ") || strings.Contains(out, "update ") {
			t.Error("the plan has changes")
		}
		if after := s.get(t, versions); after != before {
			t.Errorf("before:\n%safter:\n%s", before, after)
		}
	})
	step(t, "refused at once", func(t *testing.T) {
		s.fails(t, resourceFile("other", ""), "install", `stdin:3: metadata.name: the operator follows the resource "coredns-operator"`)
		s.fails(t, resourceFile("coredns-operator", "dnsIP: 100.64.0.11"), "install", "stdin:4: ", "the Service kube-dns has 100.64.0.10")
		s.fails(t, strings.Replace(file, "forward", "forwrad", 1), "install", "stdin:18: ", `did you mean "forward"`)
	})
	step(t, "pod that cannot be scheduled", func(t *testing.T) {
		s.fails(t, file+"  nodeSelector: {pool: absent}\n", "install --timeout 15s", "node affinity/selector", "DNS is still served, by 4 replicas")
		s.expectDNS(t)
	})
	step(t, "uninstall", func(t *testing.T) {
		// The kops operator makes the resource the owner of all that serves.
		s.Kubectl(t, "patch", "--namespace=kube-system", "service/kube-dns", "--type=merge", `--patch={"metadata": {"ownerReferences": [{"name": "coredns-operator",
			"apiVersion": "addons.x-k8s.io/v1alpha1", "kind": "CoreDNS", "uid": "`+s.get(t, "coredns/coredns-operator --output=jsonpath={.metadata.uid}")+`"}],
			"annotations": {"addons.k8s.io/ignore": "true"}}}`)
		s.succeeds(t, "", "uninstall --dry-run", "delete  CoreDNS kube-system/coredns-operator", "    dnsIP: 100.64.0.10", "nothing was changed")
		s.succeeds(t, "", "uninstall", "Deployment kube-system/coredns has 4 of 4 pods ready", "keep the Corefile that they have")
		s.expectNoOperator(t)
		s.fails(t, "", "install --image "+image, "give one with -f")
		s.expectDNS(t)
		s.succeeds(t, "", "uninstall", "There is nothing to uninstall")
	})
}
