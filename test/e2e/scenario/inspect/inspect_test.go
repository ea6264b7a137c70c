//go:build e2e && linux

// Package inspect tests keeldns explain and keeldns top on a real cluster.
package inspect

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/top"
	"github.com/keeldns/keeldns/internal/traffic"
	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/e2e/probe"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

const (
	apiName    = "kubernetes.default.svc.cluster.local"
	agentImage = cluster.Registry + "/keeldns:1"
	agentPods  = "k8s-app=node-local-dns"
)

func TestMain(m *testing.M) {
	box.Init()
	m.Run()
}

type world struct {
	*cluster.Cluster
	program string
	api     probe.Target
}

func TestInspect(t *testing.T) {
	t.Parallel()
	image := cluster.KeeldnsImage(t)
	w := world{Cluster: cluster.Start(t, cluster.Options{})}
	w.program, w.api = w.Program(t), probe.Target{Name: apiName + ".", Address: netip.MustParseAddr("10.96.0.1")}
	w.AddKubeadmDNS(t, image)
	w.Load(t, agentImage, image)
	w.AwaitPods(t, cluster.DNSPods, 2)
	w.AwaitDNS(t)

	t.Run("explain", w.testExplain)
	t.Run("a user who may not forward ports", w.testForbidden)
	t.Run("a port on which nothing listens", w.testClosedPort)
	t.Run("top with central replicas only", func(t *testing.T) { w.expectFlood(t, 0, w.api, traffic.ReplyTable) })

	agent := manifests.Node{Image: agentImage, ServiceAddresses: []netip.Addr{w.KubeDNS()}, KernelCache: []string{"veth*"}}
	manifest, err := agent.YAML()
	cluster.Check(t, err)
	w.Apply(t, string(manifest))
	w.AwaitPods(t, agentPods, len(w.Nodes))
	w.AwaitDNS(t)

	// Each of these names passes the agent and then a central replica, which denies it.
	fresh := probe.Target{Name: "*.default.svc.cluster.local."}
	t.Run("top through node agents", func(t *testing.T) { w.expectFlood(t, len(w.Nodes), fresh, traffic.Pipeline) })
	t.Run("top with kernel hits", func(t *testing.T) { w.expectFlood(t, len(w.Nodes), w.api, traffic.Kernel) })
	t.Run("explain through a node agent", w.testExplainThroughAgent)
	t.Run("another user on a node", w.testOtherUser)
}

func (w world) keeldns(args ...string) (string, error) {
	return w.Control.Run("", append([]string{w.program}, args...)...)
}

// expectWords requires the texts in the given order.
func expectWords(t *testing.T, output string, texts ...string) {
	t.Helper()
	t.Log("\n" + output)
	for _, text := range texts {
		var found bool
		if _, output, found = strings.Cut(output, text); !found {
			t.Fatalf("%q is missing, or out of order", text)
		}
	}
}

func (w world) explain(t *testing.T, args ...string) string {
	t.Helper()
	output, err := w.keeldns(append([]string{"explain"}, args...)...)
	cluster.Check(t, err)
	return output
}

func (w world) testExplain(t *testing.T) {
	expectWords(t, w.explain(t, "kube-dns.kube-system", "--expect", w.KubeDNS().String()),
		"kube-dns.kube-system.default.svc.cluster.local.", "NXDOMAIN", "through coredns-", "Corefile:", "kubernetes cluster.local",
		"finds Service kube-system/kube-dns", "in EndpointSlice kube-dns-", "the reply table")
	expectWords(t, w.explain(t, "kube-dns", "--expect", "NXDOMAIN"), "Service kube-dns is in namespace kube-system")
	client := w.Nodes[1].Client
	expectWords(t, w.explain(t, "www.example.com", "--pod", client.Pod, "--expect", upstream.Address("www.example.com.", 0).String()),
		"from "+client.Address, "forward . /etc/resolv.conf", "which answers NOERROR", "keeps such an answer", "3 of the 4 queries are wasted")
}

func (w world) testExplainThroughAgent(t *testing.T) {
	node := w.Nodes[2]
	expectWords(t, w.explain(t, "kubernetes", "--pod", "default/"+node.Client.Pod, "--expect", "NOERROR"),
		"through node-local-dns-", " on "+node.Name, "forward . ", "And on through coredns-", "finds Service default/kubernetes",
		"Repeats come from the kernel")
}

func (w world) testForbidden(t *testing.T) {
	config, err := w.Kubeadm("kubeconfig", "user", "--client-name=viewer")
	cluster.Check(t, err)
	path := filepath.Join(w.Dir(), "viewer.conf")
	cluster.Check(t, os.WriteFile(path, []byte(config), 0o600))
	w.Kubectl(t, "create", "clusterrolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	for _, command := range [][]string{{"explain", "kubernetes"}, {"top", "--once"}} {
		w.Eventually(t, func() error { // The binding takes a moment.
			const refusal = "you may not look into the DNS pods: that takes the right to create pods/portforward in namespace kube-system"
			output, err := w.keeldns(append(command, "--kubeconfig", path)...)
			if output != "" || err == nil || !strings.Contains(err.Error(), refusal) {
				return fmt.Errorf("%s printed %q, and ended with: %w", command[0], output, err)
			}
			t.Log(err)
			return nil
		})
	}
	// This right does not cover a WebSocket, so the connection has to fall back on SPDY.
	w.Kubectl(t, "create", "role", "forwarder", "--namespace=kube-system", "--verb=create", "--resource=pods/portforward")
	w.Kubectl(t, "create", "rolebinding", "forwarder", "--namespace=kube-system", "--role=forwarder", "--user=viewer")
	w.Eventually(t, func() error {
		_, err := w.keeldns("explain", "kubernetes", "--expect", "NOERROR", "--kubeconfig", path)
		return err
	})
}

func (w world) testClosedPort(t *testing.T) {
	client, err := kube.New(w.Config)
	cluster.Check(t, err)
	var conn net.Conn
	cluster.Check(t, w.Control.OnNetwork(func() error {
		conn, err = client.Forward(t.Context(), "default", w.Nodes[0].Client.Pod, 1)
		return err
	}))
	defer conn.Close()
	_, err = io.ReadAll(conn)
	expectWords(t, fmt.Sprint(err), "nothing listens on port 1 ")
}

// testOtherUser has the agent's own user, as any pod on the host's network may.
func (w world) testOtherUser(t *testing.T) {
	program, err := os.ReadFile(w.program)
	cluster.Check(t, err)
	node := w.Nodes[0]
	cluster.Check(t, os.WriteFile(node.Path("/run/keeldns-workstation"), program, 0o755))
	command := []string{"/run/keeldns-workstation", "explain", "--local", "--inspect.port=19253", apiName + "."}
	_, err = node.Run("", command...)
	cluster.Check(t, err)
	_, err = node.Run("", slices.Concat([]string{"setpriv", "--reuid=65532"}, command)...)
	expectWords(t, fmt.Sprint(err), "the server lets only root look into it, and not user 65532")
}

// expectFlood has one pod flood its nameserver while all ask a little, and requires top to name it from its first two
// seconds of traffic.
func (w world) expectFlood(t *testing.T, agents int, target probe.Target, tier traffic.Tier) {
	const rate = 3000
	quiet := w.StartProbe(t, probe.Plan{Rate: 20, Targets: []probe.Target{w.api}})
	defer quiet.Stop(t)
	client := w.Nodes[1].Client
	defer w.flood(t, client, probe.Plan{Rate: rate, Targets: []probe.Target{target}})()

	began := time.Now()
	output, err := w.keeldns("top", "-o", "json", "--window", "2s", "--limit", "100")
	cluster.Check(t, err)
	var r top.Report
	cluster.Check(t, json.Unmarshal([]byte(output), &r))
	t.Logf("after %.1f s:\n%+v\n%+v\n%+v", time.Since(began).Seconds(), r.Tiers, r.Workloads, r.Upstreams)
	if r.Replicas != 2 || r.Agents != agents || len(r.Warnings) > 0 || len(r.Workloads) == 0 {
		t.Fatalf("watched %d replicas and %d agents, want 2 and %d: %v", r.Replicas, r.Agents, agents, r.Warnings)
	}
	if first := r.Workloads[0]; first.Namespace != "default" || first.Name != client.Pod || first.Rate < 0.8*r.Rate {
		t.Errorf("the busiest is %+v of %.0f queries a second, want %s with nearly all", first, r.Rate, client.Pod)
	}
	if want := strings.TrimSuffix(target.Name, "."); r.Names[0].Name != want {
		t.Errorf("the busiest name is %+v, want %s", r.Names[0], want)
	}
	if i := slices.IndexFunc(r.Workloads, func(w top.Workload) bool { return w.Namespace != "default" }); i >= 0 {
		t.Errorf("%+v is blamed", r.Workloads[i])
	}
	if r.Tiers[tier] < 0.8 {
		t.Errorf("the tiers' shares are %v, want nearly all for %s", r.Tiers, tier)
	}
}

// flood returns once the client is asking.
func (w world) flood(t *testing.T, client cluster.Client, plan probe.Plan) (stop func()) {
	cmd := w.Control.Command("kubectl", "exec", "--stdin", client.Pod, "--", "/"+string(cluster.Go), "probe")
	input, err := cmd.StdinPipe()
	cluster.Check(t, err)
	output, err := cmd.StdoutPipe()
	cluster.Check(t, err)
	cluster.Check(t, cmd.Start())
	cluster.Check(t, json.NewEncoder(input).Encode(plan))
	cluster.Check(t, json.NewDecoder(output).Decode(new(probe.Report)))
	return func() {
		input.Close()
		cluster.Check(t, cmd.Wait())
	}
}
