//go:build e2e && linux

package operator

import (
	"strings"
	"testing"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

func TestHighlyAvailableOverKubeadm(t *testing.T) {
	s := start(t)
	s.harden(t, cluster.KubeadmDNSImage)
	s.kubectl(t, "create poddisruptionbudget theirs --selector=k8s-app=kube-dns --min-available=2")

	good := strings.Replace(s.corefile(t), "    ready\n", "    ready\n    hosts {\n        192.0.2.7 added.test\n        fallthrough\n    }\n", 1)
	var replicas string

	s.lossless(t, "take-over", func(t *testing.T) {
		s.keeldns(t, file(t, "test/inputs/highly-available.yaml"), "install -f - --timeout 3m --image "+image)
		s.awaitSpread(t, image)
		s.expect(t, "get deployment coredns --output=jsonpath={.spec.replicas}", "0")
		s.expect(t, "get poddisruptionbudgets --output=name", "poddisruptionbudget.policy/theirs")
		if errors := s.awaitReady(t).Errors; errors != nil {
			t.Errorf("status.errors: %q", errors)
		}
	})
	s.lossless(t, "Corefile change, with the operator restarted in the middle", func(t *testing.T) {
		before := s.awaitReady(t).Revision
		s.setCorefile(t, good)
		s.await(t, "a rollout", func(status *v1alpha1.Status) bool { return status.Rollout != nil || status.Revision != before })
		s.Kubectl(t, "delete", "pods", "--namespace=coredns-system", "--all", "--wait=false")
		s.await(t, "a new revision", func(status *v1alpha1.Status) bool { return ready(status) && status.Revision != before })
		replicas = s.awaitSpread(t, image)
		s.awaitGone(t) // kube-proxy may send a query to an old replica for a second more.
		cluster.Check(t, s.Nodes[0].Client.Expect(cluster.Go, cluster.Host, "added.test.", "192.0.2.7"))
	})
	unchanged := func(t *testing.T) {
		if now := s.awaitSpread(t, image); now != replicas {
			t.Errorf("the replicas were %s, and are %s", replicas, now)
		}
	}
	s.lossless(t, "bad Corefiles", func(t *testing.T) {
		s.setCorefile(t, strings.Replace(good, "forward", "forwrad", 1))
		s.awaitStall(t, v1alpha1.ReasonInvalidCorefile, `did you mean "forward"`)
		// Nothing listens there in a pod.
		s.setCorefile(t, strings.Replace(good, "/etc/resolv.conf", "127.0.0.1:1", 1))
		s.awaitStall(t, v1alpha1.ReasonRefused, "for a name under example.com")
		s.setCorefile(t, good)
		s.awaitReady(t)
		unchanged(t)
	})
	s.lossless(t, "kubeadm", func(t *testing.T) {
		_, err := s.Kubeadm("init", "phase", "addon", "coredns")
		cluster.Check(t, err)
		s.expectUpgradeChecksToPass(t)
		s.awaitReady(t)
		unchanged(t)
	})
	s.lossless(t, "drain", func(t *testing.T) {
		operator := s.Kubectl(t, "get", "pods", "--namespace=coredns-system", "--output=jsonpath={.items[*].spec.nodeName}")
		node := s.Nodes[0].Name
		if strings.Contains(operator, node) {
			node = s.Nodes[1].Name
		}
		s.kubectl(t, "drain --ignore-daemonsets --timeout=2m "+node)
		s.awaitStall(t, v1alpha1.ReasonUnschedulable, "no node is free for 1 of the 3 replicas")
		s.kubectl(t, "uncordon "+node)
		s.awaitReady(t)
		replicas = s.awaitSpread(t, image)
	})
	s.lossless(t, "rolling restart", func(t *testing.T) {
		s.kubectl(t, "rollout restart deployment/keeldns")
		s.AwaitRollout(t, "deployment/keeldns")
		for name := range strings.FieldsSeq(s.awaitSpread(t, image)) {
			if strings.Contains(replicas, name) {
				t.Errorf("%s was not replaced", name)
			}
		}
	})
	s.lossless(t, "uninstall, with a typo in the ConfigMap", func(t *testing.T) {
		s.setCorefile(t, strings.Replace(good, "forward", "forwrad", 1))
		s.keeldns(t, "", "uninstall --timeout 3m")
		s.awaitSpread(t, cluster.KubeadmDNSImage)
		if got := s.corefile(t); got != good {
			t.Errorf("the Corefile is:\n%s", got)
		}
		s.expect(t, "get deployments,configmaps,services,serviceaccounts --output=name --selector="+v1alpha1.ManagedByLabel, "")
	})
}

// expectUpgradeChecksToPass runs kubeadm upgrade plan as far as a control plane of plain processes lets it, which is past
// the checks on DNS.
func (s site) expectUpgradeChecksToPass(t *testing.T) {
	const control = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "control",
"annotations": {"kubeadm.alpha.kubernetes.io/cri-socket": "unix:///run/containerd/containerd.sock"}}}`
	s.Apply(t, control)
	defer s.kubectl(t, "delete node control")
	// With no node to run it on, kubeadm skips its test Job, whose image is not here.
	s.kubectl(t, "cordon --selector=!absent")
	defer s.kubectl(t, "uncordon --selector=!absent")
	_, err := s.Kubeadm("init", "phase", "upload-config", "all")
	cluster.Check(t, err)
	plan := func() string {
		version, err := s.Control.Run("", "kubeadm", "version", "--output=short")
		cluster.Check(t, err)
		out, err := s.Control.Run("", "kubeadm", "upgrade", "plan", strings.TrimSpace(version), "--ignore-preflight-errors=CreateJob")
		if err != nil {
			out += err.Error()
		}
		return out
	}
	const past = "Running cluster health checks"
	if out := plan(); !strings.Contains(out, past) || strings.Contains(out, "ERROR CoreDNS") {
		t.Errorf("kubeadm upgrade plan:\n%s", out)
	}
	// That the checks do run shows with the tag that a plain swap of images would leave. The Deployment has no pods.
	s.kubectl(t, "set image deployment/coredns coredns="+image)
	if out := plan(); strings.Contains(out, past) || !strings.Contains(out, "ERROR CoreDNS") {
		t.Errorf("kubeadm upgrade plan with a foreign tag:\n%s", out)
	}
	s.kubectl(t, "set image deployment/coredns coredns="+cluster.KubeadmDNSImage)
}
