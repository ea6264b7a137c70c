//go:build e2e && linux

package helm_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/version"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

const ourImage = " --set image.repository=" + repository

// TestMovingFromCoreDNS starts from the coredns chart and then from kubeadm's addon, on one cluster.
func TestMovingFromCoreDNS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.leaveTheCoreDNSChart(t)
	s.moveAHelmRelease(t)
	s.joinKubeadm(t)
	s.applyKubeadmModule(t)
}

func (s site) leaveTheCoreDNSChart(t *testing.T) {
	const program = "{.items[*].spec.containers[0].image}"
	s.Load(t, cluster.Registry+"/stock:1", cluster.CoreDNSImage(t))
	s.write(t, "values.yaml", s.platformValues)
	// Helm 3 made such releases, and helm 4 goes on patching them as it did.
	s.run(t, helm("install coredns testdata/coredns --server-side=false --values values.yaml"+
		" --set image.repository="+cluster.Registry+"/stock,image.tag=1")...)
	s.AwaitDNS(t)

	step(t, "upgrade", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.write(t, "typo.yaml", edit(t, s.platformValues, "policy sequential", "polcy sequential"))
			s.refused(t, helm("upgrade coredns "+chart+" --values typo.yaml"+ourImage), `did you mean "policy"?`)
			s.run(t, helm("upgrade coredns "+chart+" --reset-then-reuse-values"+ourImage+",image.tag="+version.Number)...)
			s.expectSpread(t, replicas, 2)
		})
		s.expectField(t, "service kube-dns", "{.spec.ports[*].protocol}", "UDP TCP")
		out := s.run(t, helm("test coredns --logs")...)
		if want := "kubernetes.default.svc.cluster.local over TCP at 172.31.0.10:53: 172.31.0.1"; !strings.Contains(out, want) {
			t.Errorf("helm test does not say %q:\n%s", want, out)
		}
	})

	step(t, "values that would cut pods off are refused", func(t *testing.T) {
		for change, want := range map[string]string{
			"service.name=other":                             "would delete it",
			"servers[0].port=35":                             "would take that port away",
			"servers[0].port=1053,servers[0].servicePort=53": "before any replica listens there",
			"service.selector.app=other":                     "labels do not match",
		} {
			s.refused(t, helm("upgrade coredns "+chart+" --values values.yaml --set "+change+ourImage), "answers at 172.31.0.10:53", want)
		}
	})

	step(t, "rollback", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.run(t, helm("rollback coredns 1")...)
			s.AwaitRollout(t, "deployment/coredns-kube-dns")
			s.AwaitDNS(t)
		})
		if images := s.get(t, "pods --selector="+replicas, program); !strings.Contains(images, "/stock:1") {
			t.Errorf("the pods run %s", images)
		}
	})
	s.run(t, helm("uninstall coredns")...)
}

// moveAHelmRelease applies the example of docs/terraform.md over a helm_release of the coredns chart. The replicas that
// the rollback ended are still there, and until CoreDNS is ready only they answer.
func (s site) moveAHelmRelease(t *testing.T) {
	module, err := cluster.ModuleDir()
	cluster.Check(t, err)
	_, section, _ := strings.Cut(read(t, filepath.Join(module, "docs/terraform.md")), "### From a helm_release")
	example := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindStringSubmatch(section)[1]

	w := s.workspace(t, "chart", "")
	s.write(t, w.dir+"/coredns-values.yaml", s.platformValues)
	s.write(t, w.dir+"/main.tf", edit(t, read(t, "testdata/coredns.tf"), "STOCK_REPOSITORY", cluster.Registry+"/stock"))
	s.run(t, w.apply()...)
	s.AwaitDNS(t)
	step(t, "a moved block upgrades in place", func(t *testing.T) {
		const objects, identities = "service/kube-dns deployment/coredns-kube-dns", "{.items[*].metadata.uid}"
		before := s.get(t, objects, identities)
		s.write(t, w.dir+"/main.tf", edit(t, example, "./keeldns/deploy/terraform/chart", "../../chart", "registry.example/keeldns", repository))
		s.LoseNothing(t, func() {
			if out := s.run(t, w.apply()...); !strings.Contains(out, "0 added, 1 changed, 0 destroyed") {
				t.Errorf("the release was not changed in place:\n%s", out)
			}
			s.expectSpread(t, replicas, 2)
		})
		s.expectField(t, objects, identities, before)
		s.expectField(t, "service kube-dns", "{.spec.ports[*].protocol}", "UDP TCP")
		w.expectEmptyPlan(t)
	})
	s.run(t, w.tofu("destroy -auto-approve")...)
}

// joinKubeadm follows docs/helm.md there and back.
func (s site) joinKubeadm(t *testing.T) {
	s.AddStockDNS(t)
	step(t, "beside kubeadm", func(t *testing.T) {
		s.LoseNothing(t, func() {
			s.run(t, helm("install keeldns "+chart+" --set besideKubeadm=true"+ourImage)...)
			s.Kubectl(t, "scale", "--namespace=kube-system", "deployment", "coredns", "--replicas=0")
			s.Kubectl(t, "label", "--namespace=kube-system", "pods", "--selector=k8s-app=kube-dns,!app.kubernetes.io/instance", "k8s-app-")
			s.expectSpread(t, cluster.DNSPods, 2)
			// What an upgrade of the cluster does to DNS.
			_, err := s.Kubeadm("init", "phase", "addon", "coredns")
			cluster.Check(t, err)
			s.expectField(t, "deployments --selector="+cluster.DNSPods, "{.items[*].metadata.name} {.items[*].spec.replicas}", "coredns 0")

			s.Kubectl(t, "scale", "--namespace=kube-system", "deployment", "coredns", "--replicas=2")
			s.AwaitRollout(t, "deployment/coredns")
			s.run(t, helm("uninstall keeldns")...)
			s.AwaitDNS(t)
		})
	})
}

func (s site) applyKubeadmModule(t *testing.T) {
	w := s.workspace(t, "kubeadm", "")
	step(t, "the module for kubeadm from nothing", func(t *testing.T) {
		s.LoseNothing(t, func() { s.run(t, w.apply()...) })
		s.expectField(t, "deployment/coredns deployment/keeldns", "{.items[*].spec.replicas} {.items[1].status.readyReplicas}", "0 3 3")
		s.expectField(t, "deployment/keeldns", "{..requiredDuringSchedulingIgnoredDuringExecution[*].topologyKey}", "kubernetes.io/hostname")
		s.expectField(t, "poddisruptionbudgets", "{.items[*].spec.minAvailable}", "2")
		s.expectSpread(t, "app.kubernetes.io/name=keeldns,"+cluster.DNSPods, 3)
		w.expectEmptyPlan(t)
	})

	step(t, "keeldns leaves its releases alone", func(t *testing.T) {
		if out := s.run(t, s.Program(t), "install"); strings.Contains(out, "create ") || strings.Contains(out, "update ") {
			t.Errorf("the plan has changes:\n%s", out)
		}
		s.refused(t, []string{s.Program(t), "uninstall"}, "the resource belongs to the Helm release keeldns", "hand_back")
	})

	main := w.dir + "/main.tf"
	example := read(t, filepath.Join(s.Dir(), main))
	step(t, "a typo fails its apply", func(t *testing.T) {
		s.write(t, main, edit(t, example, "  replicas ", `  corefile = ". {\n  kuberntes\n}"`+"\n  replicas "))
		s.LoseNothing(t, func() { s.refused(t, w.apply(), "InvalidCorefile", `unknown directive "kuberntes"`) })
	})

	step(t, "it hands DNS back", func(t *testing.T) {
		s.write(t, main, example)
		s.LoseNothing(t, func() {
			s.run(t, w.tofu("apply -auto-approve -var hand_back=true")...)
			s.run(t, w.tofu("destroy -auto-approve")...)
		})
		s.expectField(t, "deployments", "{.items[*].metadata.name} {.items[*].status.readyReplicas}", "coredns 2")
	})
}
