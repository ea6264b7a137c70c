//go:build e2e && linux

// Package helm_test installs the chart and the Terraform modules on real clusters, as their users do.
package helm_test

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/version"
	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

const (
	repository = cluster.Registry + "/keeldns"
	chart      = "deploy/helm/keeldns"
	// replicas selects the pods of a release that is named coredns, whichever chart it has.
	replicas = "k8s-app=coredns"
)

func TestMain(m *testing.M) {
	box.Init()
	m.Run()
}

// site is a cluster with the platform's Service range, and a workstation that has a copy of deploy/.
type site struct {
	*cluster.Cluster
	platformValues string
}

func newSite(t *testing.T) site {
	t.Helper()
	image := cluster.KeeldnsImage(t)
	s := site{Cluster: cluster.Start(t, cluster.Options{ServiceRange: netip.MustParsePrefix("172.31.0.0/16")})}
	s.Load(t, repository+":"+version.Number, image)
	module, err := cluster.ModuleDir()
	cluster.Check(t, err)
	cluster.Check(t, os.CopyFS(filepath.Join(s.Dir(), "deploy"), os.DirFS(filepath.Join(module, "deploy"))))
	cluster.Check(t, os.CopyFS(filepath.Join(s.Dir(), "testdata"), os.DirFS("testdata")))
	s.platformValues = read(t, filepath.Join(module, "test/inputs/platform-values.yaml"))
	return s
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	cluster.Check(t, err)
	return string(text)
}

func (s site) write(t *testing.T, path, text string) {
	t.Helper()
	cluster.Check(t, os.WriteFile(filepath.Join(s.Dir(), path), []byte(text), 0o600))
}

// step runs a subtest that the later ones build on.
func step(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	if !t.Run(name, f) {
		t.FailNow()
	}
}

// edit replaces pairs of texts, each of which must be there.
func edit(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("there is no %q to replace", pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

// try runs a program on the workstation, and gives all that its user sees.
func (s site) try(t *testing.T, argv ...string) (string, error) {
	t.Helper()
	began := time.Now()
	out, err := s.Control.Command(argv...).CombinedOutput()
	t.Logf("%.0f s: %s", time.Since(began).Seconds(), strings.Join(argv, " "))
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, out)
	}
	return string(out), err
}

func (s site) run(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := s.try(t, argv...)
	cluster.Check(t, err)
	return out
}

// refused runs a command that must fail with the given texts, however its lines are wrapped.
func (s site) refused(t *testing.T, argv []string, texts ...string) {
	t.Helper()
	out, err := s.try(t, argv...)
	if err == nil {
		t.Fatalf("it succeeded:\n%s", out)
	}
	t.Log(out[max(0, strings.LastIndex(out, "\nError: Error")):])
	shown := strings.Join(strings.Fields(strings.ReplaceAll(out, `\"`, `"`)), " ")
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			t.Errorf("the user is not told %q", text)
		}
	}
}

func helm(line string) []string {
	return append([]string{"helm", "--namespace=kube-system"}, strings.Fields(line)...)
}

// workspace is one of the examples, with providers that come from the folder beside tofu and from no registry.
type workspace struct {
	site
	dir string
}

func (s site) workspace(t *testing.T, example, variables string) workspace {
	t.Helper()
	tofu, err := exec.LookPath("tofu")
	cluster.Check(t, err)
	packages, err := filepath.Glob(filepath.Join(filepath.Dir(tofu), "../plugins/*/hashicorp/*/*/*"))
	if err != nil || packages == nil {
		t.Fatalf("no providers are beside %s; see docs/testing.md", tofu)
	}
	mirror := filepath.Join(s.Dir(), "mirror")
	for _, folder := range packages {
		// They are filed under Terraform's registry, and tofu looks under the name of its own.
		link := filepath.Join(mirror, "registry.opentofu.org", folder[strings.LastIndex(folder, "/hashicorp/"):])
		cluster.Check(t, os.MkdirAll(filepath.Dir(link), 0o755))
		if err := os.Symlink(folder, link); !os.IsExist(err) { // An earlier workspace may have made it.
			cluster.Check(t, err)
		}
	}
	s.write(t, ".tofurc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror))

	w := workspace{s, "deploy/terraform/examples/" + example}
	s.write(t, w.dir+"/terraform.tfvars", fmt.Sprintf("kubeconfig = \"~/.kube/config\"\nimage = { repository = %q }\n%s", repository, variables))
	s.run(t, w.tofu("init")...)
	return w
}

func (w workspace) tofu(line string) []string {
	return append(append([]string{"tofu", "-chdir=" + w.dir}, strings.Fields(line)...), "-no-color", "-input=false")
}

func (w workspace) apply() []string { return w.tofu("apply -auto-approve") }

func (w workspace) expectEmptyPlan(t *testing.T) {
	t.Helper()
	w.run(t, w.tofu("plan -detailed-exitcode")...)
}

// expect has every resolver look names up once, from the nodes in turn. It does not wait: applied means answering.
func (s site) expect(t *testing.T, addresses map[string][]string) {
	t.Helper()
	turn := 0
	for name, want := range addresses {
		for _, resolver := range []cluster.Resolver{cluster.Glibc, cluster.Musl} {
			if err := s.Nodes[turn%len(s.Nodes)].Client.Expect(resolver, cluster.Host, name, want...); err != nil {
				t.Error(err)
			}
			turn++
		}
	}
}

func (s site) get(t *testing.T, object, jsonPath string) string {
	t.Helper()
	return s.Kubectl(t, append([]string{"get", "--namespace=kube-system", "--output=jsonpath=" + jsonPath}, strings.Fields(object)...)...)
}

func (s site) expectField(t *testing.T, object, jsonPath, want string) {
	t.Helper()
	if got := s.get(t, object, jsonPath); got != want {
		t.Errorf("%s has %s %q, want %q", object, jsonPath, got, want)
	}
}

// expectSpread waits until so many pods are all that is left, and wants each on a node of its own.
func (s site) expectSpread(t *testing.T, selector string, count int) {
	t.Helper()
	nodes := map[string]bool{}
	for _, pod := range s.AwaitPods(t, selector, count) {
		nodes[pod.Spec.NodeName] = true
	}
	if len(nodes) != count {
		t.Errorf("%d replicas are on the nodes %v", count, nodes)
	}
}
