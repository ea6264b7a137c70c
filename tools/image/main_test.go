package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/keeldns/keeldns/internal/image"
)

func compileToText(_ context.Context, p image.Program) ([]byte, error) {
	return []byte(p.Package + " for " + p.Arch), nil
}

// startRegistry runs a registry that wants the password "right", and saves the given one as docker login would.
func startRegistry(t *testing.T, savedPassword string) (host string) {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host = server.Listener.Addr().String()
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	config := fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte("me:"+savedPassword)))
	if err := os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600); err != nil {
		t.Fatal(err)
	}
	return host
}

func TestPushesWhatItPrints(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), []string{"-push", "-name", startRegistry(t, "right") + "/dns/keeldns:1"}, compileToText, &out); err != nil {
		t.Fatal(err)
	}
	tag, digest, _ := strings.Cut(strings.TrimSpace(out.String()), "@")
	ref, err := name.ParseReference(tag)
	if err != nil {
		t.Fatal(err)
	}
	index, err := remote.Index(ref, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		t.Fatal(err)
	}
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	if got, _ := index.Digest(); got.String() != digest {
		t.Errorf("the registry has %s, but %s was printed", got, digest)
	}
	list, _ := index.IndexManifest()
	if got := fmt.Sprint(list.Manifests[0].Platform, list.Manifests[1].Platform); got != "linux/amd64 linux/arm64" {
		t.Errorf("platforms: %s", got)
	}
}

func TestReportsRefusedLogin(t *testing.T) {
	tag := startRegistry(t, "wrong") + "/keeldns:1"
	err := run(t.Context(), []string{"-push", "-name", tag}, compileToText, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "pushing "+tag) || !strings.Contains(err.Error(), "401") {
		t.Errorf("got %v", err)
	}
}

func TestWritesTarballThatDockerCanRead(t *testing.T) {
	file := filepath.Join(t.TempDir(), "new", "image.tar")
	if err := run(t.Context(), []string{"-name", "images.test/keeldns:1", "-arch", "arm64, amd64", "-o", file}, compileToText, io.Discard); err != nil {
		t.Fatal(err)
	}
	tag, _ := name.NewTag("images.test/keeldns:1")
	img, err := tarball.ImageFromPath(file, &tag)
	if err != nil {
		t.Fatal(err)
	}
	if err := validate.Image(img); err != nil {
		t.Error(err)
	}
	if config, _ := img.ConfigFile(); config.Architecture != "arm64" {
		t.Errorf("got %s, want the first architecture", config.Architecture)
	}
}

func TestRefusals(t *testing.T) {
	broken := func(context.Context, image.Program) ([]byte, error) { return nil, errors.New("does not compile") }
	for name, c := range map[string]struct{ args, want string }{
		"no name":        {"-o x.tar", "no default name"},
		"no destination": {"-name images.test/keeldns:1", "-o PATH, -push, or both"},
		"no registry":    {"-o x.tar -name team/keeldns:1", `"team/keeldns:1" is not of the form REGISTRY/REPOSITORY:TAG`},
		"no tag":         {"-o x.tar -name images.test/keeldns", "is not of the form"},
		"capitals":       {"-o x.tar -name images.test/KeelDNS:1", "is not of the form"},
		"architecture":   {"-o x.tar -name images.test/keeldns:1 -arch x86_64", `unknown architecture "x86_64"`},
		"stray argument": {"images.test/keeldns:1", `unexpected argument "images.test/keeldns:1"`},
		"broken source":  {"-o x.tar -name images.test/keeldns:1", "does not compile"},
	} {
		t.Run(name, func(t *testing.T) {
			if err := run(t.Context(), strings.Fields(c.args), broken, io.Discard); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
