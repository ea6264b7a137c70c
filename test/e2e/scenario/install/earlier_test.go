//go:build e2e && linux

package install

import (
	_ "embed"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

var (
	//go:embed testdata/kops-operator.yaml
	kopsOperator string
	//go:embed testdata/kops-dns.yaml
	kopsDNS string
)

// TestEarlierOperators installs over the kops operator and its DNS, and then over keeldns's own in other hands.
func TestEarlierOperators(t *testing.T) {
	s := start(t, cluster.Options{ServiceRange: netip.MustParsePrefix("100.64.0.0/13")})
	s.Load(t, stockImage, cluster.CoreDNSImage(t))
	s.addKopsDNS(t)
	const objects = "deployments,services,serviceaccounts --output=custom-columns=:kind,:metadata.name,:metadata.labels,:spec"
	before := s.get(t, objects)
	expectTheirNames := func(t *testing.T) {
		s.expectDNS(t)
		cluster.Check(t, s.Nodes[0].Client.Expect(cluster.Go, cluster.Host, "theirs.test.", "192.0.2.7"))
	}

	step(t, "take-over from kops", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.succeeds(t, "", "install --timeout 4m --image "+image, "update  Deployment coredns-system/coredns-operator", "from 2 replicas of "+image)
			s.AwaitPods(t, "k8s-app=kube-dns-leaving", 0)
		})
		expectTheirNames(t)
		expectTexts(t, s.get(t, "configmap/coredns --output=jsonpath={.data.Corefile}"), "theirs.test")
		if owners := s.get(t, "deployment/coredns service/kube-dns serviceaccount/coredns --output=jsonpath={..ownerReferences}"); owners != "" {
			t.Errorf("to delete the resource would still delete DNS: %s", owners)
		}
		if out := s.succeeds(t, "", "install --dry-run"); strings.Contains(out, "update ") {
			t.Error("a second plan has changes")
		}
	})
	step(t, "and back", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.succeeds(t, "", "uninstall --timeout 4m", "keep    Namespace coredns-system", "has 1 of 1 pod ready, of "+stockImage)
		})
		expectTheirNames(t)
		if after := s.get(t, objects); after != before {
			t.Errorf("before:\n%safter:\n%s", before, after)
		}
		s.Kubectl(t, "delete", "namespace", operator.Namespace)
		s.expectNoOperator(t)
	})
	step(t, "in another namespace", func(t *testing.T) {
		s.applyOperatorIn(t, "infra")
		s.succeeds(t, "", "install --dry-run --image "+nextImage, "update  Deployment infra/coredns-operator", "keep    ClusterRoleBinding coredns-operator")
		s.succeeds(t, "", "uninstall", "delete  Deployment infra/coredns-operator", "delete  ServiceAccount infra/coredns-operator")
		s.expectNoOperator(t)
	})
	step(t, "after an uninstall there that was cut short", func(t *testing.T) {
		s.applyOperatorIn(t, "infra")
		s.Kubectl(t, "delete", "--namespace=infra", "deployment", operator.Name)
		s.succeeds(t, "", "uninstall", "delete  ServiceAccount infra/coredns-operator")
		s.expectNoOperator(t)
	})
	step(t, "from the chart", func(t *testing.T) {
		module, err := cluster.ModuleDir()
		cluster.Check(t, err)
		_, err = s.Control.Run("", "helm", "install", "dns", filepath.Join(module, "deploy/helm/keeldns"), "--namespace=infra",
			"--set=operator.enabled=true,deployment.enabled=false,image.tag=1,image.repository="+strings.TrimSuffix(image, ":1"))
		cluster.Check(t, err)
		s.fails(t, "", "install --image "+nextImage, "the operator belongs to the Helm release dns in infra")
		s.succeeds(t, "", "install --timeout 4m", "from 2 replicas of "+image)
		s.succeeds(t, "", "uninstall --timeout 4m", "helm uninstall dns -n infra", "of "+stockImage)
		s.AwaitPods(t, operatorPods, 1)
		expectTheirNames(t)
	})
}

func (s site) applyOperatorIn(t *testing.T, namespace string) {
	manifest, err := operator.Manifest(image)
	cluster.Check(t, err)
	s.Apply(t, strings.ReplaceAll(string(manifest), operator.Namespace, namespace))
}

// addKopsDNS applies as that manifest's users do, and not on the server's side, since that decides who owns the defaults.
func (s site) addKopsDNS(t *testing.T) {
	apply := func(manifest string) {
		_, err := s.Control.Run(manifest, "kubectl", "apply", "--filename=-")
		cluster.Check(t, err)
	}
	apply(strings.ReplaceAll(kopsOperator, "CLIENT_IMAGE", cluster.ClientImage))
	s.Kubectl(t, "wait", "--for=condition=Established", "customresourcedefinition/coredns.addons.x-k8s.io")
	apply(resourceFile("coredns-operator, namespace: kube-system", "dnsIP: 100.64.0.10"))
	s.Kubectl(t, "patch", "--namespace=kube-system", "coredns/coredns-operator", "--subresource=status", "--type=merge", `--patch={"status": {"healthy": true}}`)
	marks := "namespace: kube-system, labels: {k8s-app: kube-dns, addons.x-k8s.io/coredns: coredns-operator}, ownerReferences: [{controller: true, " +
		"apiVersion: addons.x-k8s.io/v1alpha1, kind: CoreDNS, name: coredns-operator, uid: " + s.get(t, "coredns/coredns-operator --output=jsonpath={.metadata.uid}") + "}]"
	apply(strings.NewReplacer("MARKS", marks, "STOCK_IMAGE", stockImage).Replace(kopsDNS))
	s.AwaitPods(t, cluster.DNSPods, 1)
	s.AwaitDNS(t)
}
