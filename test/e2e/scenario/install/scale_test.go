//go:build e2e && linux

package install

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/e2e/scenario/internal/crowd"
)

// limits are those of the kops manifest.
const limits = "--limits=cpu=100m,memory=30Mi"

// TestLargeCluster holds the operator to the kops manifest's limits while a cluster grows, and from a cold start in it.
func TestLargeCluster(t *testing.T) {
	s := start(t, cluster.Options{})
	client, err := kube.New(s.Config)
	cluster.Check(t, err)
	operator := func(t *testing.T, line string) {
		s.Kubectl(t, strings.Fields(line+" --namespace=coredns-system deployment/coredns-operator")...)
	}

	step(t, "install with no file", func(t *testing.T) {
		s.succeeds(t, "", "install --image "+image, "create  CoreDNS kube-system/cluster", "DNS answers at 10.96.0.10, from 2 replicas of "+image)
		s.expectDNS(t)
		s.Kubectl(t, "patch", "--namespace=kube-system", "coredns/cluster", "--type=merge",
			`--patch={"spec": {"autoscale": {"includeUnschedulableNodes": true, "ladder": {"nodesToReplicas": [[1, 2], [1003, 3]]}}}}`)
		operator(t, "set resources "+limits)
		operator(t, "rollout status")
	})
	step(t, "growth", func(t *testing.T) {
		crowd.Create(t, client, "/api/v1/namespaces/default/services", crowd.Services, crowd.HeadlessService)
		crowd.Create(t, client, "/api/v1/nodes", crowd.Nodes, crowd.LostNode)
		s.awaitReady(t, 3) // Only an operator that has counted every node asks for three.
		s.expectWithinLimits(t)
	})
	step(t, "drift", func(t *testing.T) {
		began := time.Now()
		s.Kubectl(t, "patch", "--namespace=kube-system", "service/kube-dns", `--patch={"spec": {"selector": {"k8s-app": "nothing"}}}`)
		s.awaitValue(t, "service/kube-dns --output=jsonpath={.spec.selector.k8s-app}", "kube-dns")
		t.Logf("repaired in %.1f s", time.Since(began).Seconds())
		s.awaitReady(t, 3)
		s.AwaitDNS(t)
	})
	step(t, "no writes", func(t *testing.T) {
		s.expectNoWrites(t, client)
		s.expectWithinLimits(t)
	})
	step(t, "cold start", func(t *testing.T) {
		s.Kubectl(t, "patch", "--namespace=coredns-system", "deployment/coredns-operator", `--patch={"spec": {"template": {"spec": {
			"volumes": [{"name": "program", "hostPath": {"path": "`+s.operatorOnDisk(t)+`"}}],
			"containers": [{"name": "manager", "volumeMounts": [{"name": "program", "mountPath": "/manager"}]}]}}}}`)
		operator(t, "rollout status")
		s.Kubectl(t, "delete", "--namespace=kube-system", "poddisruptionbudget/coredns")
		s.awaitValue(t, "poddisruptionbudget/coredns --output=name", "poddisruptionbudget.policy/coredns\n")
		s.expectWithinLimits(t)
	})
}

// operatorOnDisk copies the running program to where it is not in memory, as after a node's reboot. Only then are its
// pages charged to the container, and not to containerd.
func (s site) operatorOnDisk(t *testing.T) (path string) {
	running := s.Process(t, s.AwaitPods(t, operatorPods, 1)[0])
	program, err := os.ReadFile(running.Node.Path(fmt.Sprintf("/proc/%d/root/manager", running.PID)))
	cluster.Check(t, err)
	path = filepath.Join(s.Dir(), "manager")
	cluster.Check(t, os.WriteFile(path, program, 0o755))
	file, err := os.Open(path)
	cluster.Check(t, err)
	cluster.Check(t, errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()))
	return path
}

func (s site) awaitValue(t *testing.T, line, want string) {
	t.Helper()
	s.Eventually(t, func() error {
		if got := s.get(t, line); got != want {
			return fmt.Errorf("kubectl get %s gives %q, want %q", line, got, want)
		}
		return nil
	})
}

func (s site) awaitReady(t *testing.T, replicas int) {
	t.Helper()
	s.Kubectl(t, "wait", "--namespace=kube-system", "--timeout=2m", "coredns/cluster", fmt.Sprint("--for=jsonpath={.status.replicas}=", replicas))
	s.Kubectl(t, "wait", "--namespace=kube-system", "--timeout=2m", "coredns/cluster", "--for=condition=Ready")
	s.AwaitPods(t, cluster.DNSPods, replicas)
}

// expectWithinLimits reads the limits where the kernel keeps them, in either version of cgroups.
func (s site) expectWithinLimits(t *testing.T) {
	pod := s.AwaitPods(t, operatorPods, 1)[0]
	if status := pod.Status.ContainerStatuses[0]; status.RestartCount > 0 {
		t.Fatalf("the operator has ended %d times, last with %v", status.RestartCount, status.LastTerminationState.Terminated)
	}
	p := s.Process(t, pod)
	read := func(files ...string) string {
		for _, file := range files {
			if text, err := os.ReadFile(p.Node.Path(fmt.Sprintf("/proc/%d/root/sys/fs/cgroup/%s", p.PID, file))); err == nil {
				return strings.Fields(string(text))[0]
			}
		}
		return "unknown"
	}
	if memory, cpu := read("memory/memory.limit_in_bytes", "memory.max"), read("cpu/cpu.cfs_quota_us", "cpu.max"); memory != strconv.Itoa(30<<20) || cpu != "10000" {
		t.Errorf("the operator's limits are %s bytes, and %s µs of each 100 ms", memory, cpu)
	}
	t.Logf("the operator has %s kB of its own, %s kB of files, a peak of %s bytes charged, and has used %.1f s of CPU",
		p.Status(t, "RssAnon"), p.Status(t, "RssFile"), read("memory/memory.max_usage_in_bytes", "memory.peak"), p.CPUSeconds(t))
}

var (
	// writes are the API server's counts of requests, of anybody's, that change what the operator has the right to change.
	writes = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="(` +
		`coredns",.*|(deployments|daemonsets|services|configmaps|poddisruptionbudgets|pods|serviceaccounts)",scope="\w*",subresource="(|eviction)",` +
		`)verb="(POST|PUT|PATCH|APPLY|DELETE)".*`)
	passes = regexp.MustCompile(`(?m)^controller_runtime_reconcile_time_seconds_count.*`)
)

// expectNoWrites has the operator look at the cluster again and again, by touching a replica's status.
func (s site) expectNoWrites(t *testing.T, client *kube.Client) {
	metrics := func(path string, lines *regexp.Regexp) []string {
		text, err := client.Request(http.MethodGet).AbsPath(path, "metrics").DoRaw(t.Context())
		cluster.Check(t, err)
		return lines.FindAllString(string(text), -1)
	}
	written := func() []string {
		return append(metrics("/", writes), s.get(t, "events --field-selector=involvedObject.kind=CoreDNS --output=name"))
	}
	operator := "/api/v1/namespaces/coredns-system/pods/" + s.AwaitPods(t, operatorPods, 1)[0].Name + ":8080/proxy"
	replica := s.AwaitPods(t, cluster.DNSPods, 3)[0].Name
	s.AwaitPods(t, "k8s-app=kube-dns-leaving", 0) // Their kubelets have yet to delete the replicas of the last rollout.
	before := written()
	expectTexts(t, strings.Join(before, "\n"), `resource="coredns"`, `resource="deployments"`, `resource="services"`)
	for i := range 8 {
		made := metrics(operator, passes)
		s.Kubectl(t, "patch", "--namespace=kube-system", "pod/"+replica, "--subresource=status", fmt.Sprintf(`--patch={"status": {"message": "%d"}}`, i))
		s.Eventually(t, func() error {
			if slices.Equal(made, metrics(operator, passes)) {
				return fmt.Errorf("the operator stays at %q", made)
			}
			return nil
		})
	}
	if diff := cmp.Diff(before, written()); diff != "" {
		t.Errorf("something was written:\n%s", diff)
	}
}
