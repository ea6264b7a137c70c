package loopback

import (
	_ "embed"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/test/internal/client"
	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/process"
	"github.com/keeldns/keeldns/test/internal/script"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

//go:embed builtin.yaml
var builtin string

// stage is a script.Stage on loopback.
type stage struct {
	host      *Host
	mapping   mapping
	root      string // Holds the case's folder, the manifests' and the logs.
	ports     *block
	upstreams map[string]*upstream.Server
	cluster   []objects.Object
}

func (s *stage) open() (err error) {
	// Not a test's own folder, whose path is too long for a Unix socket on macOS.
	if s.root, err = os.MkdirTemp("", "case"); err != nil {
		return err
	}
	s.host.forking.Lock()
	s.ports, err = claimBlock()
	s.host.forking.Unlock()
	if err != nil {
		return err
	}
	s.mapping.first, s.mapping.resolvConf = s.ports.first, filepath.Join(s.root, "resolv.conf")
	s.upstreams = map[string]*upstream.Server{}
	for _, ip := range upstream.IPs() {
		plain, encrypted := local(s.mapping.real(place{ip, 53})), local(s.mapping.real(place{ip, 853}))
		server, err := upstream.Listen(ip, plain, encrypted, s.Certificate().Showing())
		if err != nil {
			return err
		}
		s.upstreams[ip] = server
	}
	fixture, err := objects.Parse(builtin + "---\n" + objects.Fixture)
	return errors.Join(err, s.Apply(fixture),
		s.WriteFile(script.ResolvConf, script.DefaultResolvConf), s.replace(s.trustedPath(), s.Certificate().CertPEM))
}

func (s *stage) close() (err error) {
	for _, server := range s.upstreams {
		err = errors.Join(err, server.Close())
	}
	if s.ports != nil {
		err = errors.Join(err, s.ports.claim.Close())
	}
	return errors.Join(err, os.RemoveAll(s.root))
}

func (s *stage) Dir() string         { return filepath.Join(s.root, "work") }
func (s *stage) objectsDir() string  { return filepath.Join(s.root, "objects") }
func (s *stage) trustedPath() string { return filepath.Join(s.root, "trusted.pem") }

func (s *stage) Port(port int) int                    { return s.mapping.real(place{port: port}) }
func (s *stage) Restore(text string) string           { return s.mapping.restore(text) }
func (s *stage) Upstream(ip string) *upstream.Server  { return s.upstreams[ip] }
func (s *stage) Certificate() *selfsigned.Certificate { return s.host.certificate }

func (s *stage) WriteFile(name, text string) error {
	path := filepath.Join(s.Dir(), name)
	if name == script.ResolvConf {
		path = s.mapping.resolvConf
	}
	return s.replace(path, s.mapping.apply(text))
}

// replace writes a file in one step, so that a server never reads half of it however slow the machine is.
func (s *stage) replace(path, text string) error {
	next := filepath.Join(s.root, "next")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(next, []byte(text), 0o644)); err != nil {
		return err
	}
	return os.Rename(next, path)
}

func (s *stage) Launch(env, flags []string) (*process.Process, error) {
	common := []string{"-conf", "Corefile", "-objects", s.objectsDir(), "-" + inspect.PortFlag, strconv.Itoa(s.Port(inspect.ServerPort))}
	cmd := exec.Command(s.host.binary, append(common, s.mapping.applyToFlags(flags)...)...)
	// Nothing is inherited, so that the server cannot find the user's cluster.
	cmd.Dir, cmd.Env = s.Dir(), append([]string{"SSL_CERT_FILE=" + s.trustedPath()}, env...)
	s.host.forking.Lock()
	defer s.host.forking.Unlock()
	return process.Start(cmd, s.root)
}

// Listening looks for a port of the server that takes TCP connections and has UDP in use too.
// It sends no query, which would show in the metrics.
func (s *stage) Listening() bool {
	return slices.ContainsFunc(s.mapping.places, func(p place) bool {
		return p.ip == "" && takesDatagrams(s.mapping.real(p)) && accepts(s.mapping.real(p))
	})
}

func accepts(port int) bool {
	conn, err := net.DialTimeout("tcp", local(port), time.Second)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// takesDatagrams sends a byte, which no server takes for a query, and sees whether it is refused.
func takesDatagrams(port int) bool {
	conn, err := net.Dial("udp", local(port))
	if err != nil {
		return false
	}
	defer conn.Close()
	if _, err = conn.Write([]byte{0}); err == nil && conn.SetDeadline(time.Now().Add(20*time.Millisecond)) == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

func (s *stage) Dial(route client.Route, timeout time.Duration) (net.Conn, error) {
	host := "127.0.0.1"
	if route.V6 {
		host = "::1"
	}
	return net.DialTimeout(route.Network, net.JoinHostPort(host, strconv.Itoa(s.Port(route.Port))), timeout)
}

func (s *stage) Apply(list []objects.Object) error { return s.change(list, list) }

func (s *stage) Delete(list []objects.Object) error { return s.change(list, nil) }

// change keeps the whole cluster in one file, so that the server sees a step's objects change together.
func (s *stage) change(remove, add []objects.Object) error {
	for _, gone := range remove {
		s.cluster = slices.DeleteFunc(s.cluster, func(o objects.Object) bool { return o.Key() == gone.Key() })
	}
	s.cluster = append(s.cluster, add...)
	text, err := objects.Format(s.cluster)
	if err != nil {
		return err
	}
	return s.replace(filepath.Join(s.objectsDir(), "cluster.yaml"), text)
}
