package image

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Program is a main package, such as cmd/keeldns, for one platform.
type Program struct {
	Package, OS, Arch string
	// Tags are build tags, with commas between them.
	Tags string
}

// Compiler gives a program as a static file.
type Compiler func(context.Context, Program) ([]byte, error)

// Announced names each program before it is compiled, which can take minutes.
func (compile Compiler) Announced(out io.Writer) Compiler {
	return func(ctx context.Context, p Program) ([]byte, error) {
		fmt.Fprintf(out, "compiling %s for %s/%s\n", p.Package, p.OS, p.Arch)
		return compile(ctx, p)
	}
}

// Release compiles the module in a folder so that neither the folder's path nor the machine shows in the result.
// The commit does, whatever GOFLAGS says.
func Release(module string) Compiler {
	return GoBuild(module, "-trimpath", "-buildvcs=auto", "-ldflags=-s -w")
}

// GoBuild compiles the module in a folder with the given flags of go build.
func GoBuild(module string, flags ...string) Compiler {
	return func(ctx context.Context, p Program) ([]byte, error) {
		dir, err := os.MkdirTemp("", "keeldns-image-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		file := filepath.Join(dir, "program")
		cmd := exec.CommandContext(ctx, "go", "build", "-o", file, "-tags="+p.Tags)
		cmd.Args = append(append(cmd.Args, flags...), "./"+p.Package)
		cmd.Dir = module
		// The oldest processors of each architecture, whatever the builder's own settings.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.OS, "GOARCH="+p.Arch, "GOAMD64=v1", "GOARM64=v8.0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("compiling %s for %s/%s: %w\n%s", p.Package, p.OS, p.Arch, err, bytes.TrimSpace(out))
		}
		return os.ReadFile(file)
	}
}
