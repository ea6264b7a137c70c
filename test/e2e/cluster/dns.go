//go:build linux

package cluster

import (
	"cmp"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/keeldns/keeldns/internal/image"
)

// DNSPods selects the central replicas, whichever server they run.
const DNSPods = "k8s-app=kube-dns"

// cacheOptions are in kubeadm's Corefile, and too new for conda-forge's CoreDNS.
var cacheOptions = regexp.MustCompile(`cache 30 \{[^}]*\}`)

// CoreDNSImage holds conda-forge's CoreDNS, or the one that $E2E_COREDNS names.
func CoreDNSImage(t testing.TB) v1.ImageIndex {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("E2E_COREDNS"), "stock-coredns"))
	Check(t, err)
	program, err := os.ReadFile(path)
	Check(t, err)
	files := []image.File{{Path: "coredns", Mode: 0o755, Content: program}}
	img, err := image.FromScratch(runtime.GOARCH, files, v1.Config{Entrypoint: []string{"/coredns"}})
	Check(t, err)
	index, err := image.Index(img)
	Check(t, err)
	return index
}

// AddKubeadmDNS runs kubeadm's DNS addon with the given image. It does not wait for the pods.
func (c *Cluster) AddKubeadmDNS(t testing.TB, index v1.ImageIndex) {
	t.Helper()
	c.Load(t, KubeadmDNSImage, index)
	_, err := c.Kubeadm("init", "phase", "addon", "coredns")
	Check(t, err)
}

// AddStockDNS gives the cluster kubeadm's CoreDNS, and returns once every client resolves through it.
func (c *Cluster) AddStockDNS(t testing.TB) {
	t.Helper()
	// The addon keeps a Corefile that is none of its old defaults, so no pod crashes on its own and backs off.
	manifest, err := c.Kubeadm("init", "phase", "addon", "coredns", "--print-manifest")
	Check(t, err)
	configMap := regexp.MustCompile(`(?s)apiVersion: v1\nkind: ConfigMap\n.*?(\n---|$)`).FindString(manifest)
	c.Apply(t, cacheOptions.ReplaceAllString(configMap, "cache 20"))
	c.AddKubeadmDNS(t, CoreDNSImage(t))
	c.AwaitPods(t, DNSPods, 2)
	c.AwaitDNS(t)
}

// AwaitDNS waits until every node's client resolves the API server's name, through its own nameserver.
func (c *Cluster) AwaitDNS(t testing.TB) {
	t.Helper()
	for _, n := range c.Nodes {
		c.Eventually(t, func() error { return n.Client.Expect(Go, Host, apiName, c.apiAddress().String()) })
	}
}
