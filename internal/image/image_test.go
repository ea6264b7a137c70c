package image

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/x509"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func compileToText(_ context.Context, p Program) ([]byte, error) {
	return []byte(p.Package + " for " + p.Arch), nil
}

func readTar(r io.Reader) (headers []*tar.Header, files fstest.MapFS) {
	files = fstest.MapFS{}
	for entries := tar.NewReader(r); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return headers, files
		}
		headers = append(headers, must(header, err))
		if header.Typeflag == tar.TypeReg {
			files[header.Name] = &fstest.MapFile{Data: must(io.ReadAll(entries))}
		}
	}
}

func onlyImage(index v1.ImageIndex) v1.Image {
	return must(index.Image(must(index.IndexManifest()).Manifests[0].Digest))
}

func archiveOf(t *testing.T, compile Compiler, archs ...string) []byte {
	var archive bytes.Buffer
	if err := WriteArchive(&archive, must(ParseTag("images.test/keeldns:1")), must(Build(t.Context(), compile, archs...))); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// module makes a folder that stands for a checkout.
func module(t *testing.T, source string) string {
	dir := t.TempDir()
	files := fstest.MapFS{
		"go.mod":                       {Data: []byte("module example.test/m\ngo 1.26\n")},
		"cmd/keeldns/main.go":          {Data: []byte(source)},
		"cmd/keeldns-operator/main.go": {Data: []byte(source)},
	}
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestContents(t *testing.T) {
	img := onlyImage(must(Build(t.Context(), compileToText, "arm64")))
	if config := must(img.ConfigFile()).Config; config.User != "65532:65532" || fmt.Sprint(config.Entrypoint, config.Cmd) != "[/keeldns] []" {
		t.Errorf("config: %+v", config)
	}
	headers, files := readTar(must(must(img.Layers())[0].Uncompressed()))
	var got []string
	for _, h := range headers {
		line := fmt.Sprintf("%s %d %s %s%x", h.FileInfo().Mode(), h.Uid, h.Name, h.Linkname, h.PAXRecords["SCHILY.xattr.security.capability"])
		got = append(got, strings.TrimSpace(line))
	}
	want := []string{
		"drwxr-xr-x 0 etc/",
		"drwxr-xr-x 0 etc/ssl/",
		"drwxr-xr-x 0 etc/ssl/certs/",
		"-rw-r--r-- 0 etc/ssl/certs/ca-certificates.crt",
		"dtrwxrwxrwx 0 tmp/",
		// What setcap cap_net_bind_service,cap_net_admin,cap_bpf=p writes.
		"-rwxr-xr-x 0 keeldns 0000000200140000000000008000000000000000",
		"-rwxr-xr-x 0 manager",
		"Lrwxrwxrwx 0 coredns keeldns",
		"Lrwxrwxrwx 0 node-cache keeldns",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := string(files["keeldns"].Data); got != "cmd/keeldns for arm64" {
		t.Errorf("the program is %q", got)
	}
	if got := string(files["manager"].Data); got != "cmd/keeldns-operator for arm64" {
		t.Errorf("the operator is %q", got)
	}
}

func TestRoots(t *testing.T) {
	count := 0
	for block, rest := pem.Decode(roots()); block != nil; block, rest = pem.Decode(rest) {
		if certificate := must(x509.ParseCertificate(block.Bytes)); certificate.IsCA {
			count++
		}
	}
	if count < 50 {
		t.Errorf("only %d certificate authorities", count)
	}
}

func TestArchiveIsAnOCILayout(t *testing.T) {
	_, files := readTar(bytes.NewReader(archiveOf(t, compileToText, "amd64", "arm64")))
	dir := t.TempDir()
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	index := must(layout.ImageIndexFromPath(dir))
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	named := must(index.IndexManifest()).Manifests[0]
	if got := named.Annotations["io.containerd.image.name"]; got != "images.test/keeldns:1" {
		t.Errorf("the name is %q", got)
	}
	if got := len(must(must(index.ImageIndex(named.Digest)).IndexManifest()).Manifests); got != 2 {
		t.Errorf("%d images, want 2", got)
	}
}

func TestTwoCheckoutsGiveTheSameStaticProgram(t *testing.T) {
	const source = "package main\nfunc main() { println() }\n"
	first, second := Release(module(t, source)), Release(module(t, source))
	if !bytes.Equal(archiveOf(t, first, "arm64"), archiveOf(t, second, "arm64")) {
		t.Error("the archives differ")
	}
	_, files := readTar(mutate.Extract(onlyImage(must(Build(t.Context(), first, "arm64")))))
	program := must(elf.NewFile(bytes.NewReader(files["keeldns"].Data)))
	if program.Machine != elf.EM_AARCH64 || program.Section(".interp") != nil {
		t.Errorf("the program is for %s, with interpreter %v", program.Machine, program.Section(".interp"))
	}
}

func TestCompilerErrorsAreShown(t *testing.T) {
	_, err := Build(t.Context(), Release(module(t, "package main\nfunc main() { oops() }\n")), "arm64")
	if err == nil || !strings.Contains(err.Error(), "compiling cmd/keeldns for linux/arm64") || !strings.Contains(err.Error(), "undefined: oops") {
		t.Errorf("got %v", err)
	}
}
