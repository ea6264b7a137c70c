//go:build e2e && linux

// Package release uses a release's files as somebody would who has no checkout.
package release

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/release"
	"github.com/keeldns/keeldns/internal/version"
	"github.com/keeldns/keeldns/test/e2e/box"
	"github.com/keeldns/keeldns/test/e2e/cluster"
)

func TestMain(m *testing.M) {
	box.Init()
	m.Run()
}

func TestRelease(t *testing.T) {
	checkout, err := cluster.ModuleDir()
	if err != nil {
		t.Fatal(err)
	}
	platform := release.Platform{OS: "linux", Arch: runtime.GOARCH}
	files, err := release.Plan{Checkout: checkout, Compile: cluster.Compile, Platforms: []release.Platform{platform}}.Build(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c := cluster.Start(t, cluster.Options{})
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(c.Dir(), f.Path), f.Content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	run := func(t *testing.T, b *box.Box, argv ...string) string {
		t.Helper()
		out, err := b.Run("", argv...)
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	run(t, c.Control, "sha256sum", "--check", release.Checksums)
	run(t, c.Control, "tar", "-xzf", platform.Archive())
	program := filepath.Join(c.Dir(), platform.Folder(), "keeldns")

	t.Run("the demo runs", func(t *testing.T) {
		if got := run(t, c.Control, program, "-version"); !strings.HasPrefix(got, "keeldns-"+version.Number+"\n") {
			t.Errorf("the version is %q", got)
		}
		if err := c.Daemon(c.Control, program, "demo"); err != nil {
			t.Fatal(err)
		}
		if got := run(t, c.Control, program, "lookup", "--server=127.0.0.1", "--port=1053", "web.shop.svc.cluster.local."); !strings.Contains(got, "10.96.1.1") {
			t.Errorf("the demo gives %q", got)
		}
	})
	t.Run("the packaged chart installs", func(t *testing.T) {
		const repository = cluster.Registry + "/released"
		for _, n := range c.Nodes {
			run(t, n.Box, "ctr", "--namespace=k8s.io", "images", "import", "--base-name="+repository, release.Images)
		}
		run(t, c.Control, "helm", "install", "coredns", filepath.Join(platform.Folder(), release.Chart), "--namespace=kube-system",
			"--set=image.repository="+repository+",image.tag="+version.Number+",service.clusterIP="+c.KubeDNS().String())
		c.AwaitDNS(t)
	})
	t.Run("the API server takes the operator's manifest", func(t *testing.T) {
		c.Kubectl(t, "apply", "--server-side", "--filename="+release.OperatorManifest)
		c.Kubectl(t, "wait", "--for=condition=Established", "crd/coredns.addons.x-k8s.io")
	})
}
