//go:build linux

package cluster

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// Process is a process on a node.
type Process struct {
	Node *Node
	PID  int // As the node numbers it.
}

// Process finds the main process of a pod's first container.
func (c *Cluster) Process(t testing.TB, pod corev1.Pod) Process {
	t.Helper()
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	return c.Node(pod.Spec.NodeName).Process(t, "/run/containerd/io.containerd.runtime.v2.task/k8s.io/"+id+"/init.pid")
}

// Process finds the process that a file of the node names.
func (n *Node) Process(t testing.TB, pidFile string) Process {
	t.Helper()
	text, err := os.ReadFile(n.Path(pidFile))
	Check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	Check(t, err)
	return Process{n, pid}
}

// Signal sends the process a signal from its node.
func (p Process) Signal(t testing.TB, signal syscall.Signal) {
	t.Helper()
	_, err := p.Node.Run("", "sh", "-c", fmt.Sprintf("kill -%d %d", signal, p.PID))
	Check(t, err)
}

// Status gives a field of /proc/PID/status, such as CapEff.
func (p Process) Status(t testing.TB, field string) string {
	t.Helper()
	_, rest, found := strings.Cut(p.read(t, "status"), "\n"+field+":")
	if !found {
		t.Fatalf("a process has no %s", field)
	}
	return strings.Fields(rest)[0]
}

// CPUSeconds is the processor time that the process has used, kernel time included.
func (p Process) CPUSeconds(t testing.TB) float64 {
	t.Helper()
	const ticksPerSecond, firstField, userField = 100, 3, 14
	_, rest, _ := strings.Cut(p.read(t, "stat"), ") ")
	var user, system float64
	_, err := fmt.Sscan(strings.Join(strings.Fields(rest)[userField-firstField:], " "), &user, &system)
	Check(t, err)
	return (user + system) / ticksPerSecond
}

func (p Process) read(t testing.TB, file string) string {
	t.Helper()
	text, err := os.ReadFile(p.Node.Path(fmt.Sprintf("/proc/%d/%s", p.PID, file)))
	Check(t, err)
	return string(text)
}
