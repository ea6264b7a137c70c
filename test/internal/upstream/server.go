// Package upstream stands for the resolvers outside the cluster. docs/testing.md lists the names that they know.
package upstream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

// IPs are the addresses by which cases name the upstreams.
func IPs() []string { return []string{"10.250.0.53", "10.250.0.54", "10.250.0.55"} }

// Mode is how a server treats every query.
type Mode string

// The modes. All but Up are also what a name's first label can ask for.
const (
	Up       Mode = "up"
	Silent   Mode = "silent"
	ServFail Mode = "servfail"
	Refused  Mode = "refused"
	NXDomain Mode = "nxdomain"
)

// ParseMode reads a mode as a script writes it.
func ParseMode(word string) (Mode, error) {
	if !slices.Contains([]Mode{Up, Silent, ServFail, Refused, NXDomain}, Mode(word)) {
		return "", fmt.Errorf("unknown mode %s", word)
	}
	return Mode(word), nil
}

// Server is one upstream, on UDP, TCP and TLS.
type Server struct {
	mode    atomic.Pointer[Mode]
	queries atomic.Int64
	servers []*dns.Server

	mu     sync.Mutex
	probes map[string]bool
}

// Listen starts a server on the given addresses. Wherever those are, its TXT records say that it is at ip.
func Listen(ip, plainAddress, tlsAddress string, config *tls.Config) (*Server, error) {
	udp, err := net.ListenPacket("udp", plainAddress)
	if err != nil {
		return nil, err
	}
	_ = udp.(*net.UDPConn).SetReadBuffer(4 << 20) // Only floods need it, and some systems allow less.
	tcp, err := net.Listen("tcp", plainAddress)
	if err != nil {
		return nil, errors.Join(err, udp.Close())
	}
	encrypted, err := tls.Listen("tcp", tlsAddress, config)
	if err != nil {
		return nil, errors.Join(err, udp.Close(), tcp.Close())
	}
	s := new(Server)
	s.Reset()
	s.servers = []*dns.Server{
		{PacketConn: udp, UDPSize: 4096, Handler: endpoint{s, "udp " + ip + ":53", true}},
		{Listener: tcp, MaxTCPQueries: -1, Handler: endpoint{s, "tcp " + ip + ":53", false}},
		{Listener: encrypted, MaxTCPQueries: -1, Handler: endpoint{s, "tcp " + ip + ":853", false}},
	}
	var started sync.WaitGroup
	for _, server := range s.servers {
		started.Add(1)
		server.NotifyStartedFunc = sync.OnceFunc(started.Done)
		go func() {
			defer server.NotifyStartedFunc()
			_ = server.ActivateAndServe() // A failure shows as missing answers.
		}()
	}
	started.Wait()
	return s, nil
}

// Close stops the server, once the replies that it is holding back are sent.
func (s *Server) Close() error {
	var errs []error
	for _, server := range s.servers {
		errs = append(errs, server.Shutdown())
	}
	return errors.Join(errs...)
}

// SetMode changes how queries are treated from now on.
func (s *Server) SetMode(mode Mode) { s.mode.Store(&mode) }

// Asked gives the number of queries since the last call, those for the root and loop probes aside.
func (s *Server) Asked() int64 { return s.queries.Swap(0) }

// Probed gives the distinct NS queries since the last call, which is the type that health checks ask for.
func (s *Server) Probed() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	probes := slices.Sorted(maps.Keys(s.probes))
	s.probes = map[string]bool{}
	return probes
}

// Reset makes the server as it was when it started.
func (s *Server) Reset() {
	s.SetMode(Up)
	s.Asked()
	s.Probed()
}

func (s *Server) note(req *dns.Msg) {
	q := req.Question[0]
	if q.Name != "." && q.Qtype != dns.TypeHINFO {
		s.queries.Add(1)
	}
	if q.Qtype == dns.TypeNS {
		probe := "NS " + q.Name
		if !req.RecursionDesired {
			probe += " norec"
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.probes[probe] = true
	}
}

// endpoint is a server on one transport.
type endpoint struct {
	*Server
	label    string
	datagram bool
}

func (e endpoint) ServeDNS(w dns.ResponseWriter, req *dns.Msg) {
	e.note(req)
	m := new(dns.Msg).SetReply(req)
	m.RecursionAvailable = true
	kind, number := firstLabel(req.Question[0].Name)
	if mode := *e.mode.Load(); mode != Up {
		kind = string(mode)
	}
	switch Mode(kind) {
	case Silent:
		return
	case ServFail:
		m.Rcode = dns.RcodeServerFailure
	case Refused:
		m.Rcode = dns.RcodeRefused
	case "slow":
		time.Sleep(time.Duration(number) * time.Millisecond)
		fallthrough
	default:
		resolve(m, req, kind, number, e.label)
	}
	size := dns.MinMsgSize
	if opt := req.IsEdns0(); opt != nil {
		size = int(opt.UDPSize())
		m.SetEdns0(4096, opt.Do())
	}
	if e.datagram {
		m.Truncate(size)
	}
	m.Compress = true // After Truncate, which turns it off for a reply that fits without.
	_ = w.WriteMsg(m) // The asker may have gone.
}
