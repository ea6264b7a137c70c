package image

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// PodTag is the flag of go build that leaves out the commands for a workstation.
const PodTag = "-tags=pod"

// Release compiles the module in a folder so that neither the folder's path nor the machine shows in the result.
func Release(module string) Compiler { return GoBuild(module, "-trimpath", "-ldflags=-s -w", PodTag) }

// GoBuild compiles the module in a folder with the given flags of go build.
func GoBuild(module string, flags ...string) Compiler {
	return func(ctx context.Context, pkg, arch string) ([]byte, error) {
		dir, err := os.MkdirTemp("", "keeldns-image-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		program := filepath.Join(dir, "program")
		cmd := exec.CommandContext(ctx, "go", "build", "-o", program)
		cmd.Args = append(append(cmd.Args, flags...), "./"+pkg)
		cmd.Dir = module
		// The oldest processors of each architecture, whatever the builder's own settings.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("compiling %s for %s: %w\n%s", pkg, arch, err, bytes.TrimSpace(out))
		}
		return os.ReadFile(program)
	}
}
