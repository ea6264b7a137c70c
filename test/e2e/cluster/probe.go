//go:build linux

package cluster

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"testing"

	"github.com/keeldns/keeldns/test/e2e/probe"
)

// Probe is a loss probe that runs in every node's client.
type Probe struct {
	plan probe.Plan
	runs []*probeRun
}

type probeRun struct {
	node       string
	cmd        *exec.Cmd
	input      io.WriteCloser
	output     *json.Decoder
	complaints bytes.Buffer
}

// Loss is how one node's queries fared.
type Loss struct {
	Node string
	probe.Plan
	probe.Report
}

func (l Loss) String() string {
	return fmt.Sprintf("%s to %s: fresh sockets: %s; long-lived sockets: %s", l.Node, cmp.Or(l.Server, "its nameserver"), l.Fresh, l.LongLived)
}

// StartProbe returns once every client is asking.
func (c *Cluster) StartProbe(t testing.TB, plan probe.Plan) *Probe {
	t.Helper()
	p := &Probe{plan: plan}
	for _, n := range c.Nodes {
		run := &probeRun{node: n.Name, cmd: c.Control.Command("kubectl", "exec", "--stdin", n.Client.Pod, "--", Go.program(), "probe")}
		// Over WebSockets, kubectl cannot close an input that has been idle for a minute.
		run.cmd.Env = append(run.cmd.Env, "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false")
		run.cmd.Stderr = &run.complaints
		output, err := run.cmd.StdoutPipe()
		Check(t, err)
		run.output = json.NewDecoder(output)
		run.input, err = run.cmd.StdinPipe()
		Check(t, err)
		Check(t, run.cmd.Start())
		t.Cleanup(func() { _ = run.end() }) // In case the test fails before Stop.
		Check(t, json.NewEncoder(run.input).Encode(plan))
		p.runs = append(p.runs, run)
	}
	for _, run := range p.runs {
		run.read(t)
	}
	return p
}

// Stop waits for the queries that are on their way, and gives the counts in the order of the nodes.
func (p *Probe) Stop(t testing.TB) (losses []Loss) {
	t.Helper()
	for _, run := range p.runs {
		Check(t, run.input.Close())
	}
	for _, run := range p.runs {
		losses = append(losses, Loss{run.node, p.plan, run.read(t)})
		Check(t, run.end())
	}
	return losses
}

func (r *probeRun) read(t testing.TB) (report probe.Report) {
	t.Helper()
	if err := r.output.Decode(&report); err != nil {
		ended := r.end()
		t.Fatalf("the probe on %s: %v, %v: %s", r.node, err, ended, &r.complaints)
	}
	return report
}

func (r *probeRun) end() error {
	r.input.Close()
	return r.cmd.Wait()
}
