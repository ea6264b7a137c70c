//go:build e2e && linux

// Package install tests keeldns render, install and uninstall on real clusters, with the files that users bring.
package install

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

const (
	// The same image under two names, for an upgrade.
	image     = cluster.Registry + "/keeldns:1"
	nextImage = cluster.Registry + "/keeldns:2"

	outsideName  = "www.example.com."
	agentAddress = "169.254.20.10"
	agentPods    = "k8s-app=node-local-dns"
	operatorPods = "k8s-app=coredns-operator"
)

func TestMain(m *testing.M) {
	box.Init()
	os.Exit(m.Run())
}

// site is a cluster that has the image, and a workstation.
type site struct {
	*cluster.Cluster
	program string
}

func start(t *testing.T, options cluster.Options) site {
	t.Parallel()
	index := cluster.KeeldnsImage(t)
	c := cluster.Start(t, options)
	c.Load(t, image, index)
	return site{c, c.Program(t)}
}

// step ends the test at the first failure, since each step starts where the last one ended.
func step(t *testing.T, name string, f func(*testing.T)) {
	if !t.Run(name, f) {
		t.FailNow()
	}
}

func input(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../../inputs", name))
	cluster.Check(t, err)
	return string(text)
}

func resourceFile(name, spec string) string {
	return "apiVersion: addons.x-k8s.io/v1alpha1\nkind: CoreDNS\nmetadata: {name: " + name + "}\nspec: {" + spec + "}\n"
}

// try runs a command line, with a file if one is given.
func (s site) try(file, line string) (string, error) {
	if file != "" {
		line += " -f -"
	}
	return s.Control.Run(file, append([]string{s.program}, strings.Fields(line)...)...)
}

// succeeds runs a command that must print each of the texts.
func (s site) succeeds(t *testing.T, file, line string, texts ...string) string {
	t.Helper()
	out, err := s.try(file, line)
	cluster.Check(t, err)
	if !strings.HasPrefix(line, "render") {
		t.Logf("keeldns %s\n%s", line, out)
	}
	expectTexts(t, out, texts...)
	return out
}

// fails runs a command whose last words must have each of the texts.
func (s site) fails(t *testing.T, file, line string, texts ...string) {
	t.Helper()
	out, err := s.try(file, line)
	if err == nil {
		t.Fatalf("keeldns %s succeeded:\n%s", line, out)
	}
	t.Log(err)
	expectTexts(t, strings.Replace(err.Error(), out, "", 1), append(texts, "exit status 1")...)
}

func expectTexts(t *testing.T, out string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			t.Errorf("%q is not in:\n%s", text, out)
		}
	}
}

// expectDNS asks each node's pod once, for a name of the cluster and for one outside.
func (s site) expectDNS(t *testing.T) {
	t.Helper()
	for _, n := range s.Nodes {
		cluster.Check(t, n.Client.Expect(cluster.Glibc, cluster.Host, "kubernetes.default", s.ServiceRange.Addr().Next().String()))
		if found, err := n.Client.Resolve(cluster.Musl, cluster.Host, outsideName); err != nil || !slices.Contains(found, upstream.Address(outsideName, 0).String()) {
			t.Fatalf("%s is %v on %s, with error %v", outsideName, found, n.Name, err)
		}
	}
}

// expectPods waits for a number of ready pods, which must all run one image.
func (s site) expectPods(t *testing.T, selector string, count int, image string) {
	t.Helper()
	for _, pod := range s.AwaitPods(t, selector, count) {
		if got := pod.Spec.Containers[0].Image; got != image {
			t.Errorf("%s runs %s, want %s", pod.Name, got, image)
		}
	}
}

// get is kubectl get, in kube-system unless the line names another namespace.
func (s site) get(t *testing.T, line string) string {
	t.Helper()
	return s.Kubectl(t, strings.Fields("get --namespace=kube-system --ignore-not-found "+line)...)
}

func (s site) expectNoOperator(t *testing.T) {
	t.Helper()
	s.Eventually(t, func() error {
		left := s.get(t, "--output=name customresourcedefinition/coredns.addons.x-k8s.io namespace/coredns-system "+
			"clusterrole/coredns-operator clusterrolebinding/coredns-operator role/coredns-operator rolebinding/coredns-operator")
		if left != "" {
			return errors.New("left over: " + left)
		}
		return nil
	})
}
