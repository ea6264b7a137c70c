//go:build linux

package cluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/keeldns/keeldns/internal/image"
)

var buildProgram = sync.OnceValues(func() ([]byte, error) { return compileForHost("cmd/keeldns") })

// Program gives the path of the workstation's keeldns, built from this checkout. Run it in Control.
func (c *Cluster) Program(t testing.TB) string {
	t.Helper()
	path := filepath.Join(c.Dir(), "keeldns")
	if _, err := os.Stat(path); err != nil {
		program, err := buildProgram()
		Check(t, err)
		Check(t, os.WriteFile(path, program, 0o755))
	}
	return path
}

// ModuleDir is the top of this checkout.
func ModuleDir() (string, error) {
	file, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(file))), err
}

// Compile builds a program of this checkout. It leaves out a release's -trimpath, which would have every package
// compiled a second time.
func Compile(ctx context.Context, p image.Program) ([]byte, error) {
	module, err := ModuleDir()
	if err != nil {
		return nil, err
	}
	return image.GoBuild(module, "-ldflags=-s -w", "-buildvcs=false")(ctx, p)
}

func compileForHost(pkg string) ([]byte, error) {
	return Compile(context.Background(), image.Program{Package: pkg, OS: "linux", Arch: runtime.GOARCH})
}
