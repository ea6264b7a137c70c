//go:build linux

package cluster

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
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
