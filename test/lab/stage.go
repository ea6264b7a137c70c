//go:build linux

package main

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/script"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/upstream"
	"github.com/keeldns/keeldns/test/lab/internal/must"
	"github.com/keeldns/keeldns/test/lab/internal/sandbox"
)

// startCaseWorld starts the world that cases expect.
func startCaseWorld() *world {
	sandbox.VerifyChecksums()
	w := startWorld()
	must.Do(w.cluster.Apply(must.Get(objects.Parse(objects.Fixture))...))
	return w
}

// runCase runs a case against the server that argv starts, then undoes what it did to the world.
func (w *world) runCase(c *casefile.Case, argv []string, options script.Options) script.Result {
	if slices.ContainsFunc(c.Files, func(f casefile.File) bool { return strings.Contains(f.Text, "multicluster") }) {
		defer w.cluster.EnableMulticluster()()
	}
	s := &stage{world: w, argv: argv, dir: must.Get(os.MkdirTemp(sandbox.Scratch, "case"))}
	result := script.Run(c, s, options)
	for _, o := range slices.Backward(s.applied) {
		if o.Key().Kind != "Namespace" { // Without controllers a namespace would stay terminating.
			_ = w.cluster.Delete(o) // The case may have deleted it.
		}
	}
	w.resetUpstreams()
	must.Write(script.ResolvConf, script.DefaultResolvConf)
	return result
}

// stage is a script.Stage in the sandbox, where every address and port is what the case says.
type stage struct {
	*world
	argv    []string
	dir     string
	applied []objects.Object
}

func (s *stage) Dir() string                          { return s.dir }
func (s *stage) Listening() bool                      { return sandbox.NodeHasUDPSocket() }
func (s *stage) Port(port int) int                    { return port }
func (s *stage) Restore(text string) string           { return text }
func (s *stage) Delete(list []objects.Object) error   { return s.cluster.Delete(list...) }
func (s *stage) Upstream(ip string) *upstream.Server  { return s.upstreams[ip] }
func (s *stage) Certificate() *selfsigned.Certificate { return s.certificate }

func (s *stage) Apply(list []objects.Object) error {
	s.applied = append(s.applied, list...)
	return s.cluster.Apply(list...)
}

func (s *stage) WriteFile(name, text string) error {
	if name != script.ResolvConf { // Which is the sandbox's own file, mounted over the host's.
		name = filepath.Join(s.dir, name)
	}
	must.Write(name, text)
	return nil
}

func (s *stage) Launch(env, flags []string) (*process.Process, error) {
	cmd := sandbox.Command(s.dir, slices.Concat(s.argv, flags)...)
	cmd.Env = append(cmd.Environ(), env...)
	return process.Start(cmd, sandbox.Scratch)
}

func (s *stage) Dial(route client.Route, timeout time.Duration) (net.Conn, error) {
	return sandbox.Dial(route, timeout)
}
