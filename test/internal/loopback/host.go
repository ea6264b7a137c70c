// Package loopback runs cases without root: the server, its upstreams and its client share 127.0.0.1, on ports of their
// own, and the cluster is a folder of manifests.
package loopback

import (
	"errors"
	"net"
	"runtime"
	"sync"

	"github.com/keeldns/keeldns/test/internal/casefile"
	"github.com/keeldns/keeldns/test/internal/script"
	"github.com/keeldns/keeldns/test/internal/selfsigned"
)

// Host runs cases against one server binary, any number at a time.
type Host struct {
	binary        string
	certificate   *selfsigned.Certificate
	hasIPv6       bool
	readsCertFile bool

	// forking is held to try ports and to start a process, since a child holds its parent's sockets until it execs.
	forking sync.Mutex
}

// NewHost prepares to run the keeldns at the given absolute path.
func NewHost(binary string) (*Host, error) {
	certificate, err := selfsigned.New()
	if err != nil {
		return nil, err
	}
	h := &Host{binary: binary, certificate: certificate, readsCertFile: runtime.GOOS != "darwin"}
	if conn, err := net.ListenPacket("udp", "[::1]:0"); err == nil {
		h.hasIPv6 = true
		conn.Close()
	}
	return h, nil
}

// Run runs a case. One that has an Obstacle is refused.
func (h *Host) Run(c *casefile.Case, options script.Options) (result script.Result, err error) {
	if obstacle := h.Obstacle(c); obstacle != "" {
		return result, errors.New("the case " + obstacle)
	}
	s := &stage{host: h, mapping: mapping{bindsNode: nodeAddress.MatchString(filesOf(c))}}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.open(); err != nil {
		return result, err
	}
	return script.Run(c, s, options), nil
}
