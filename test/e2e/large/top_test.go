//go:build e2e && linux

// Package large measures keeldns top on a cluster of hundreds of nodes. The API server and the inspection endpoints are
// real, and the kubelets and the queries are not. All of it is on loopback.
package large

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/keeldns/keeldns/internal/top"
)

var (
	program = flag.String("program", "../../../keeldns", "the `path` of the keeldns to measure")
	nodes   = flag.Int("nodes", 500, "the `number` of nodes, each with an agent")
	clients = flag.Int("clients", 10, "the `number` of other pods on each node")
	hung    = flag.Int("hung", 20, "the `number` of nodes whose kubelets never answer")
)

const replicas, namesPerClient = 3, 3

type world struct {
	*cluster
	kubelet *kubelet
	flooder string
}

func BenchmarkTop(b *testing.B) {
	last := *nodes - 1
	w := world{startCluster(b), &kubelet{endpoints: map[string]uint16{}}, clientName(last, 0)}
	for n := range replicas {
		w.kubelet.add(b, &dnsPod{name: replicaName(n)})
	}
	for node := *hung; node < *nodes; node++ {
		agent := &dnsPod{name: agentName(node)}
		for n := range *clients * namesPerClient {
			agent.search(b, clientAddress(node, n%*clients), fmt.Sprintf("api-%d.example.com", (node+n)%200), 1)
		}
		if node == last {
			agent.search(b, clientAddress(node, 0), "flood.example.org", 1000)
		}
		w.kubelet.add(b, agent)
	}
	w.populate(b, w.kubelet.start(b, w.cluster))
	b.Run("once", w.once)
	b.Run("live", w.live)
}

func (w world) command(b *testing.B, args ...string) *exec.Cmd {
	path, err := filepath.Abs(*program)
	check(b, err)
	cmd := exec.Command(path, append([]string{"top", "--kubeconfig", filepath.Join(w.dir, "kubeconfig")}, args...)...)
	cmd.Env = append(os.Environ(), "TERM=xterm")
	return cmd
}

func (w world) once(b *testing.B) {
	var cpu time.Duration
	before := w.apiServer.CPU()
	for b.Loop() {
		cmd := w.command(b, "-o", "json")
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		check(b, err)
		var r top.Report
		check(b, json.Unmarshal(output, &r))
		if len(r.Workloads) == 0 || r.Workloads[0].Name != w.flooder {
			b.Errorf("%s is not the busiest: %q", w.flooder, r.Warnings)
		}
		b.ReportMetric(float64(r.Agents), "agents")
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/op")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric((w.apiServer.CPU()-before).Seconds()/float64(b.N), "api-cpu-s/op")
}

func (w world) live(b *testing.B) {
	const settling, span = 15 * time.Second, time.Minute // The span has a look for new pods in it.
	for b.Loop() {
		screen, terminal := openTerminal(b)
		cmd := w.command(b)
		cmd.Stdout = terminal
		began := time.Now()
		viewer := w.start(b, cmd)
		terminal.Close()
		check(b, screen.SetReadDeadline(began.Add(span)))
		lines := bufio.NewScanner(screen)
		for _, sight := range [][2]string{{"keeldns top", "first-screen-s"}, {w.flooder, "flooder-named-s"}} {
			for !strings.Contains(lines.Text(), sight[0]) {
				if !lines.Scan() {
					b.Fatalf("the screen has not shown %s: %s", sight[0], viewer.LogTail())
				}
			}
			b.ReportMetric(time.Since(began).Seconds(), sight[1])
		}
		check(b, screen.SetReadDeadline(time.Time{}))
		go func() { _, _ = io.Copy(io.Discard, screen) }()
		time.Sleep(settling)
		own, api, forwarded := viewer.CPU(), w.apiServer.CPU(), w.kubelet.forwarded.Load()
		time.Sleep(span)
		b.ReportMetric((viewer.CPU()-own).Seconds()/span.Seconds(), "cores")
		b.ReportMetric((w.apiServer.CPU()-api).Seconds()/span.Seconds(), "api-cores")
		b.ReportMetric(float64(w.kubelet.forwarded.Load()-forwarded)/1e6/span.Seconds(), "frames-MB/s")
		b.ReportMetric(viewer.PeakMiB(), "peak-MiB")
		viewer.Kill()
	}
	b.ReportMetric(0, "ns/op")
}

func openTerminal(b *testing.B) (screen, terminal *os.File) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(b, err)
	screen = os.NewFile(uintptr(fd), "ptmx")
	b.Cleanup(func() { screen.Close() })
	check(b, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(b, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 140}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(b, err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(b, err)
	return screen, terminal
}
