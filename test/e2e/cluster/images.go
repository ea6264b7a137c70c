//go:build linux

package cluster

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/keeldns/keeldns/internal/image"
)

// The names of images. No registry has them: they are loaded into the nodes.
const (
	Registry    = "images.test"
	ClientImage = Registry + "/client:1" // It also serves as the sandbox image, and for any pod that only has to exist.
	// KubeadmDNSImage is what kubeadm's addon runs. It can be run again only with a tag that it knows.
	KubeadmDNSImage = Registry + "/coredns:" + kubeadmDNSTag
	kubeadmDNSTag   = "v1.12.1"
)

// Each image is built once, for all the clusters of a test binary.
var (
	buildKeeldns = sync.OnceValues(func() (v1.ImageIndex, error) {
		return image.Build(context.Background(), Compile, runtime.GOARCH)
	})
	buildClient = sync.OnceValues(assembleClient)
)

// KeeldnsImage is the product's image, built from this checkout.
func KeeldnsImage(t testing.TB) v1.ImageIndex {
	t.Helper()
	index, err := buildKeeldns()
	Check(t, err)
	return index
}

func clientImage(t testing.TB) v1.ImageIndex {
	t.Helper()
	index, err := buildClient()
	Check(t, err)
	return index
}

// Load puts an image on every node, under a name.
func (c *Cluster) Load(t testing.TB, name string, index v1.ImageIndex) {
	t.Helper()
	tag, err := image.ParseTag(name)
	Check(t, err)
	var archive strings.Builder
	Check(t, image.WriteArchive(&archive, tag, index))
	Check(t, c.eachNode(func(n *Node) error {
		_, err := n.Run(archive.String(), "ctr", "--namespace=k8s.io", "images", "import", "-")
		return err
	}))
}

func assembleClient() (v1.ImageIndex, error) {
	client, err := compileForHost("test/e2e/client")
	if err != nil {
		return nil, err
	}
	files := []image.File{{Path: string(Go), Mode: 0o755, Content: client}}
	for resolver, cc := range map[Resolver]string{Glibc: "gcc", Musl: "musl-gcc"} {
		program, err := compileC(cc)
		if err != nil {
			return nil, err
		}
		files = append(files, image.File{Path: string(resolver), Mode: 0o755, Content: program})
	}
	img, err := image.FromScratch(runtime.GOARCH, files, v1.Config{Entrypoint: []string{Go.program(), "pause"}})
	if err != nil {
		return nil, err
	}
	return image.Index(img)
}

// compileC links statically. Since 2.34, glibc needs no other file for DNS.
func compileC(compiler string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "keeldns-client-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "resolve")
	cmd := exec.Command(compiler, "-O2", "-Wall", "-static", "-s", "-o", program, "-x", "c", "-", "-lresolv")
	cmd.Stdin = bytes.NewReader(resolveSource)
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", compiler, err, out)
	}
	return os.ReadFile(program)
}
