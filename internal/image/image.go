// Package image builds keeldns's container images with no container engine. The same source and Go release give the
// same bytes.
package image

import (
	"context"
	"encoding/pem"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/keeldns/keeldns/internal/image/capability"
	"github.com/keeldns/keeldns/internal/version"
)

// user is the one that distroless images, and so CoreDNS's, run as. It is a number, since runAsNonRoot refuses a name.
const user = "65532:65532"

// Build makes an image for each architecture, and an index of them.
func Build(ctx context.Context, compile Compiler, archs ...string) (v1.ImageIndex, error) {
	var images []v1.Image
	for _, arch := range archs {
		// The tag leaves out the commands for a workstation.
		server, err := compile(ctx, Program{Package: "cmd/keeldns", OS: "linux", Arch: arch, Tags: "pod"})
		if err != nil {
			return nil, err
		}
		operator, err := compile(ctx, Program{Package: "cmd/keeldns-operator", OS: "linux", Arch: arch})
		if err != nil {
			return nil, err
		}
		img, err := FromScratch(arch, files(server, operator), v1.Config{
			Entrypoint: []string{"/keeldns"},
			User:       user,
			WorkingDir: "/",
			Labels: map[string]string{
				"org.opencontainers.image.title":   "keeldns",
				"org.opencontainers.image.version": version.Number,
			},
		})
		if err != nil {
			return nil, err
		}
		images = append(images, img)
	}
	return Index(images...)
}

// Index lists images by their platforms.
func Index(images ...v1.Image) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, img := range images {
		config, err := img.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

func files(server, operator []byte) []File {
	return []File{
		{Path: "etc/", Mode: 0o755},
		{Path: "etc/ssl/", Mode: 0o755},
		{Path: "etc/ssl/certs/", Mode: 0o755},
		{Path: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Content: roots()},
		{Path: "tmp/", Mode: 0o1777}, // node-cache's manifest puts a pidfile here, and mounts nothing for it.
		{Path: "keeldns", Mode: 0o755, Content: server, Capabilities: capability.Attribute()},
		{Path: "manager", Mode: 0o755, Content: operator},
		// For manifests that name the program of the image that this one replaces.
		{Path: "coredns", Mode: 0o777, Link: "keeldns"},
		{Path: "node-cache", Mode: 0o777, Link: "keeldns"},
	}
}

// roots are Mozilla's certificate authorities, without those that it trusts only on terms that PEM cannot carry.
func roots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
