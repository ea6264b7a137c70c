//go:build e2e && linux

// Package operator tests the operator on real clusters, over kubeadm's CoreDNS.
package operator

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

const image = cluster.Registry + "/keeldns:1"

// hardened is what kubeadm's users patch in by hand.
const hardened = `[{"op": "replace", "path": "/spec/replicas", "value": 3},
{"op": "replace", "path": "/spec/template/spec/affinity/podAntiAffinity", "value": {"requiredDuringSchedulingIgnoredDuringExecution":
[{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}]}}]`

// failsAfterTrial is a spec with which only the trial pod finds its Corefile, since only that lacks the label.
const failsAfterTrial = `{"patches": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "coredns", "namespace": "kube-system"},
"spec": {"template": {"spec": {"containers": [{"name": "coredns", "args": ["-conf", "/etc/coredns/Corefile$(APP)"],
"env": [{"name": "APP", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['k8s-app']"}}}]}]}}}}]}`

func TestMain(m *testing.M) {
	box.Init()
	os.Exit(m.Run())
}

// site is a cluster with kubeadm's CoreDNS, and keeldns's image.
type site struct{ *cluster.Cluster }

func start(t *testing.T) site {
	t.Parallel()
	index := cluster.KeeldnsImage(t)
	s := site{cluster.Start(t, cluster.Options{})}
	s.Load(t, image, index)
	s.AddStockDNS(t)
	return s
}

// step ends the test at the first failure, since each step starts where the last one ended.
func (s site) step(t *testing.T, name string, f func(*testing.T)) {
	if !t.Run(name, f) {
		status, _ := s.TryKubectl("get", "coredns", "--all-namespaces", "--output=yaml")
		log, _ := s.TryKubectl("logs", "--namespace=coredns-system", "--selector=k8s-app", "--tail=60")
		t.Fatalf("%s\n%s", status, log)
	}
}

// lossless is a step during which no query may be lost.
func (s site) lossless(t *testing.T, name string, f func(*testing.T)) {
	s.step(t, name, func(t *testing.T) { s.LoseNothing(t, func() { f(t); s.awaitGone(t) }) })
}

// harden gives kubeadm's Deployment an image, and a replica that must be alone on each node.
func (s site) harden(t *testing.T, image string) {
	// With no old pod left to wait for, the scheduler does not stall.
	s.kubectl(t, "scale deployment coredns --replicas=0")
	s.AwaitPods(t, cluster.DNSPods, 0)
	s.kubectl(t, "set image deployment/coredns coredns="+image)
	s.kubectl(t, "patch deployment coredns --type=json --patch", hardened)
	s.awaitSpread(t, image)
	s.AwaitDNS(t)
	s.Program(t) // Built before any probe runs.
}

// kubectl runs a line in kube-system, with further arguments that may hold spaces.
func (s site) kubectl(t *testing.T, line string, more ...string) string {
	t.Helper()
	return strings.TrimSpace(s.Kubectl(t, append(strings.Fields("--namespace=kube-system "+line), more...)...))
}

func (s site) keeldns(t *testing.T, file, line string) {
	t.Helper()
	out, err := s.Control.Run(file, append([]string{s.Program(t)}, strings.Fields(line)...)...)
	cluster.Check(t, err)
	t.Logf("keeldns %s\n%s", line, out)
}

// expect waits until a line of kubectl prints a text.
func (s site) expect(t *testing.T, line, want string) {
	t.Helper()
	s.Eventually(t, func() error {
		out, err := s.TryKubectl(strings.Fields("--namespace=kube-system " + line)...)
		if got := strings.TrimSpace(out); err == nil && got != want {
			return fmt.Errorf("kubectl %s gives %q, want %q", line, got, want)
		}
		return err
	})
}

// await waits for a status that is about the present spec and passes a test.
func (s site) await(t *testing.T, what string, holds func(*v1alpha1.Status) bool) *v1alpha1.Status {
	t.Helper()
	var resource v1alpha1.CoreDNS
	s.Eventually(t, func() error {
		resource = v1alpha1.CoreDNS{}
		body, err := s.Get("/apis/" + v1alpha1.APIVersion + "/namespaces/kube-system/coredns/cluster")
		if err == nil {
			err = json.Unmarshal(body, &resource)
		}
		if err == nil && (resource.Status.ObservedGeneration != resource.Generation || !holds(&resource.Status)) {
			return fmt.Errorf("the status does not show %s: %+v", what, resource.Status)
		}
		return err
	})
	return &resource.Status
}

func ready(status *v1alpha1.Status) bool {
	return meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
}

func (s site) awaitReady(t *testing.T) *v1alpha1.Status {
	t.Helper()
	return s.await(t, "Ready", ready)
}

// awaitStall waits for a cause, with which DNS must still be healthy.
func (s site) awaitStall(t *testing.T, reason, text string) {
	t.Helper()
	s.await(t, reason+": "+text, func(status *v1alpha1.Status) bool {
		c := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled)
		return c != nil && c.Reason == reason && strings.Contains(c.Message, text) && status.Healthy
	})
}

func (s site) setSpec(t *testing.T, spec string) {
	t.Helper()
	s.kubectl(t, "patch coredns cluster --type=merge --patch", `{"spec": `+spec+`}`)
}

func (s site) corefile(t *testing.T) string {
	return s.kubectl(t, "get configmap coredns --output=jsonpath={.data.Corefile}") + "\n"
}

func (s site) setCorefile(t *testing.T, text string) {
	t.Helper()
	patch, err := json.Marshal(map[string]map[string]string{"data": {"Corefile": text}})
	cluster.Check(t, err)
	s.kubectl(t, "patch configmap coredns --type=merge --patch", string(patch))
}

// awaitSpread waits for three replicas of an image on three nodes, and gives their names.
func (s site) awaitSpread(t *testing.T, image string) (names string) {
	t.Helper()
	s.Eventually(t, func() error {
		nodes := map[string]bool{}
		names = ""
		for _, pod := range s.AwaitPods(t, cluster.DNSPods, 3) {
			if got := pod.Spec.Containers[0].Image; got != image {
				return fmt.Errorf("%s runs %s, want %s", pod.Name, got, image)
			}
			nodes[pod.Spec.NodeName], names = true, names+pod.Name+" "
		}
		if len(nodes) != 3 {
			return fmt.Errorf("the replicas are on %v", nodes)
		}
		return nil
	})
	return names
}

// awaitGone waits for the replicas that are leaving, since it is their end that could lose queries.
func (s site) awaitGone(t *testing.T) { s.AwaitPods(t, "k8s-app=kube-dns-leaving", 0) }

func file(t *testing.T, path string) string {
	text, err := os.ReadFile("../../../../" + path)
	cluster.Check(t, err)
	return string(text)
}
