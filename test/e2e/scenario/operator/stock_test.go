//go:build e2e && linux

package operator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

const (
	stockResource = `{apiVersion: addons.x-k8s.io/v1alpha1, kind: CoreDNS, metadata: {name: cluster, namespace: kube-system},
  spec: {engine: coredns, image: "` + cluster.KubeadmDNSImage + `", replicas: 3, resources: {limits: {memory: 200Mi}}}}`

	// kopsRights are those of the kops operator's manifest.
	kopsRights = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: coredns-operator}, rules: [
  {apiGroups: [addons.x-k8s.io], resources: [coredns], verbs: [get, list, watch, patch, update]},
  {apiGroups: [addons.x-k8s.io], resources: [coredns/status], verbs: [get, patch, update]},
  {apiGroups: ["", apps], resources: [configmaps, serviceaccounts, services, deployments], verbs: [get, list, watch, create]},
  {apiGroups: ["", apps], resources: [configmaps, serviceaccounts, services, deployments], resourceNames: [coredns], verbs: [patch, update, delete]}]}`

	memoryLimit = "get deployment coredns --output=jsonpath={.spec.template.spec.containers[0].resources.limits.memory}"
)

func TestStockEngine(t *testing.T) {
	s := start(t)
	s.step(t, "in place", func(t *testing.T) {
		s.keeldns(t, stockResource, "install -f - --timeout 3m --image "+image)
		s.expect(t, "get deployments --output=name", "deployment.apps/coredns")
		s.awaitSpread(t, cluster.KubeadmDNSImage)
	})
	s.step(t, "kubeadm's reset is repaired", func(t *testing.T) {
		before := s.kubectl(t, "get deployment coredns --output=jsonpath={.spec}")
		generation := s.kubectl(t, "get deployment coredns --output=jsonpath={.metadata.generation}")
		_, err := s.Kubeadm("init", "phase", "addon", "coredns")
		cluster.Check(t, err)
		began := time.Now()
		s.expect(t, "get deployment coredns --output=jsonpath={.spec}", before)
		if took := time.Since(began); took > 10*time.Second {
			t.Errorf("the repair took %s", took)
		}
		t.Logf("repaired within %.1f s", time.Since(began).Seconds())
		if s.kubectl(t, "get deployment coredns --output=jsonpath={.metadata.generation}") == generation {
			t.Error("kubeadm reset nothing")
		}
		s.awaitSpread(t, cluster.KubeadmDNSImage)
	})
	s.step(t, "drift", func(t *testing.T) {
		s.kubectl(t, "delete service/kube-dns poddisruptionbudget/coredns configmap/coredns configmap/coredns-"+s.awaitReady(t).Revision)
		s.expect(t, "get service kube-dns --output=jsonpath={.spec.clusterIP}", s.KubeDNS().String())
		s.expect(t, "get poddisruptionbudget coredns --output=jsonpath={.spec.maxUnavailable}", "1")
		s.expect(t, "get configmap coredns --output=name", "configmap/coredns")
		s.expect(t, "get configmap --output=jsonpath={.immutable} coredns-"+s.awaitReady(t).Revision, "true")
		s.AwaitDNS(t)
	})
	s.step(t, "moving apart", func(t *testing.T) {
		pod := s.AwaitPods(t, cluster.DNSPods, 3)[0]
		s.kubectl(t, "cordon "+pod.Spec.NodeName)
		s.kubectl(t, "delete pod --wait=false "+pod.Name)
		s.AwaitPods(t, cluster.DNSPods, 3)
		s.kubectl(t, "uncordon "+pod.Spec.NodeName)
		s.awaitSpread(t, cluster.KubeadmDNSImage)
	})
	s.step(t, "a rollout during an upstream outage, and pruning", func(t *testing.T) {
		before := s.awaitReady(t).Revision
		s.Upstreams[0].SetMode(upstream.ServFail)
		defer s.Upstreams[0].SetMode(upstream.Up)
		s.setSpec(t, `{"resources": {"limits": {"memory": "210Mi"}}}`)
		after := s.await(t, "a new revision", func(status *v1alpha1.Status) bool { return status.Revision != before }).Revision
		s.expect(t, "get configmaps --output=name --selector=addons.x-k8s.io/revision", "configmap/coredns-"+after)
	})
	s.step(t, "rollback", func(t *testing.T) {
		before := s.awaitSpread(t, cluster.KubeadmDNSImage)
		s.setSpec(t, failsAfterTrial)
		s.awaitStall(t, v1alpha1.ReasonRefused, "is not rolled out: the replica coredns-")
		if after := s.awaitSpread(t, cluster.KubeadmDNSImage); after != before {
			t.Errorf("the replicas were %s, and are %s", before, after)
		}
	})
	s.step(t, "a new resource goes on from what serves", func(t *testing.T) {
		before := s.awaitSpread(t, cluster.KubeadmDNSImage)
		s.kubectl(t, "delete coredns cluster --cascade=foreground")
		s.Apply(t, strings.Replace(stockResource, "200Mi", "210Mi", 1))
		s.awaitReady(t)
		if after := s.awaitSpread(t, cluster.KubeadmDNSImage); after != before {
			t.Errorf("the replicas were %s, and are %s", before, after)
		}
	})
	s.step(t, "leader election and RBAC", func(t *testing.T) {
		const rules = "get clusterrole system:coredns --output=jsonpath={.rules[*].resources}"
		whole := s.kubectl(t, rules)
		s.kubectl(t, "patch clusterrole system:coredns --type=json --patch", `[{"op": "add", "path": "/rules/0/resources/-", "value": "nodes"}]`)
		s.setSpec(t, `{"trialNames": ["www.example.com"]}`)
		if s.awaitReady(t); s.kubectl(t, rules) == whole {
			t.Error("--rbac-mode=ignore changed the ClusterRole")
		}
		s.Apply(t, file(t, "deploy/operator/optional/leader-election.yaml"))
		s.Apply(t, file(t, "deploy/operator/optional/reconcile-rbac.yaml"))
		s.runOperator(t, 2, "--leader-elect")
		s.expect(t, rules, whole)

		first := s.leader(t, "")
		s.Kubectl(t, "delete", "pod", "--namespace=coredns-system", "--wait=false", first)
		s.leader(t, first)
		s.kubectl(t, "delete clusterrolebinding system:coredns")
		s.expect(t, "get clusterrolebinding system:coredns --output=jsonpath={.subjects[0].name}", "coredns")
	})
	s.step(t, "under the kops manifest's rights", func(t *testing.T) {
		s.kubectl(t, "delete rolebinding/coredns-operator clusterrolebinding/coredns-operator-rbac")
		s.Apply(t, kopsRights)
		s.runOperator(t, 1, "--enable-leader-election=false", "--rbac-mode=ignore")
		s.setSpec(t, `{"resources": {"limits": {"memory": "220Mi"}}}`)
		s.await(t, "the missing rights", func(status *v1alpha1.Status) bool {
			return ready(status) && status.Healthy && !slices.ContainsFunc([]string{
				"list pods in kube-system", "list nodes", "list poddisruptionbudgets.policy in kube-system", "create events in kube-system",
			}, func(right string) bool { return !slices.Contains(status.Errors, "missing right: "+right) })
		})
		s.expect(t, memoryLimit, "220Mi")
	})
}

func (s site) runOperator(t *testing.T, replicas int, args ...string) {
	t.Helper()
	s.Kubectl(t, "patch", "deployment", "coredns-operator", "--namespace=coredns-system", "--patch",
		fmt.Sprintf(`{"spec": {"replicas": %d, "template": {"spec": {"containers": [{"name": "manager", "args": ["%s"]}]}}}}`, replicas, strings.Join(args, `", "`)))
	s.Kubectl(t, "rollout", "status", "deployment/coredns-operator", "--namespace=coredns-system", "--timeout=2m")
}

// leader waits for a pod, other than the given one, to hold the lease.
func (s site) leader(t *testing.T, not string) (pod string) {
	t.Helper()
	s.Eventually(t, func() error {
		holder, err := s.TryKubectl("get", "lease", "coredns-operator", "--namespace=coredns-system", "--output=jsonpath={.spec.holderIdentity}")
		if pod, _, _ = strings.Cut(holder, "_"); err == nil && (pod == "" || pod == not) {
			return errors.New("the lease is held by " + holder)
		}
		return err
	})
	return pod
}
