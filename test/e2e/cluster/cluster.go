//go:build linux

// Package cluster runs a real Kubernetes cluster for a test: a control plane and three nodes with containerd, the
// kubelet and kube-proxy, each in a box. TestMain must call box.Init.
//
// Functions that take a test fail it when they cannot do their work.
package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/internal/wait"
)

// patience bounds every wait. It is far above what any takes, so that a busy machine fails no test.
const patience = 2 * time.Minute

// Proxy is a mode of kube-proxy.
type Proxy string

// The modes.
const (
	IPTables Proxy = "iptables"
	NFTables Proxy = "nftables"
)

// Options are what differs between clusters.
type Options struct {
	ServiceRange netip.Prefix // By default 10.96.0.0/12.
	ClusterDNS   netip.Addr   // The kubelets' setting; by default KubeDNS.
	Proxy        Proxy        // By default IPTables.
}

// KubeDNS is the address that kubeadm gives the kube-dns Service.
func (o Options) KubeDNS() netip.Addr {
	address := o.ServiceRange.Masked().Addr()
	for range 10 {
		address = address.Next()
	}
	return address
}

// Cluster is a running cluster. At first it has no DNS, and no pods but a client on each node.
type Cluster struct {
	Options
	Control   *box.Box     // Its commands, such as kubectl and helm, act as the administrator.
	Config    *rest.Config // The administrator's, for a client in the test.
	Nodes     []*Node
	Upstreams []*upstream.Server // At upstream.IPs. The nodes' resolv.conf names the first.

	api      *http.Client
	site     *box.Site
	settings settings

	mu      sync.Mutex
	daemons map[string]*process.Process
}

// Start starts a cluster that lasts until the end of the test.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	options.ServiceRange = cmp.Or(options.ServiceRange, netip.MustParsePrefix("10.96.0.0/12"))
	options.ClusterDNS = cmp.Or(options.ClusterDNS, options.KubeDNS())
	options.Proxy = cmp.Or(options.Proxy, IPTables)
	c := &Cluster{Options: options, daemons: map[string]*process.Process{}}
	hold, err := time.ParseDuration(cmp.Or(os.Getenv("E2E_HOLD"), "0"))
	if err != nil {
		t.Fatalf("E2E_HOLD: %v", err)
	}
	c.settings, err = newSettings(options)
	Check(t, err)
	clients := clientImage(t)

	began := time.Now()
	c.site, err = box.NewSite()
	Check(t, err)
	t.Cleanup(func() { c.stop(t, hold) })
	Check(t, c.buildNetwork())
	Check(t, c.startUpstreams())
	Check(t, c.startControlPlane())
	Check(t, c.eachNode(c.startRuntime))
	c.Load(t, ClientImage, clients)
	Check(t, c.awaitControlPlane())
	Check(t, c.eachNode(c.join))
	Check(t, c.startClients())
	t.Logf("the cluster started in %.0f s", time.Since(began).Seconds())
	return c
}

// Dir is a folder that the test and all boxes share, and that goes with the cluster.
func (c *Cluster) Dir() string { return c.site.Dir }

// Daemon runs a program in a box until the cluster ends.
func (c *Cluster) Daemon(b *box.Box, argv ...string) error {
	p, err := process.Start(b.Command(argv...), c.Dir())
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.daemons[argv[0]+" on "+b.Name] = p
	}
	return err
}

// Eventually waits until try succeeds, and otherwise fails the test with its last error.
func (c *Cluster) Eventually(t testing.TB, try func() error) {
	t.Helper()
	Check(t, c.retry(try))
}

// retry gives up early if a daemon has ended, since then nothing will change.
func (c *Cluster) retry(try func() error) (err error) {
	wait.Until(patience, func() bool {
		if err = try(); err == nil {
			return true
		}
		if ended := c.endedDaemon(); ended != nil {
			err = fmt.Errorf("%w\n%w", err, ended)
			return true
		}
		time.Sleep(250 * time.Millisecond)
		return false
	})
	return err
}

func (c *Cluster) endedDaemon() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, p := range c.daemons {
		if !p.Alive() {
			return fmt.Errorf("%s has ended: %s", name, p.LogTail())
		}
	}
	return nil
}

// stop ends the cluster. That of a failed test is described first, and held for a look.
func (c *Cluster) stop(t testing.TB, hold time.Duration) {
	if t.Failed() && c.api != nil {
		c.describe(t)
		if hold > 0 {
			fmt.Printf("The cluster stays for %s, with its logs in %s. Enter a box with one of:\n", hold, c.Dir())
			for _, b := range c.boxes() {
				fmt.Printf("  nsenter --all --target %d env HOME=%s bash  # %s\n", b.PID(), c.Dir(), b.Name)
			}
			time.Sleep(hold)
		}
	}
	for _, server := range c.Upstreams {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}
	if err := c.site.Close(); err != nil {
		t.Error(err)
	}
}

// describe logs what somebody would look at first after a failure.
func (c *Cluster) describe(t testing.TB) {
	for _, command := range []string{
		"get nodes,pods --all-namespaces --output=wide",
		"get events --all-namespaces --field-selector=type=Warning",
		"logs --namespace=kube-system --selector=k8s-app --prefix --tail=15 --ignore-errors",
	} {
		out, err := c.TryKubectl(append(strings.Fields(command), "--request-timeout=10s")...)
		if err != nil {
			out = err.Error()
		}
		t.Logf("kubectl %s\n%s", command, out)
	}
	for _, name := range slices.Sorted(maps.Keys(c.daemons)) {
		t.Logf("%s: ...%s", name, c.daemons[name].LogTail())
	}
}

// Check ends a test at an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
