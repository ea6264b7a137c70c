// Package fleet reaches the inspection endpoints of a cluster's DNS pods through the API server, with the user's rights.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keeldns/keeldns/internal/inspect"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

// patience bounds the opening of a Session, which hangs for a node that has gone.
const patience = 10 * time.Second

// Fleet is the servers that run at one moment.
type Fleet struct {
	// Servers has the central replicas and then the node agents, and of each the ready ones first.
	Servers []Server
	// Services are the addresses that lead to the central replicas.
	Services []netip.Addr
}

// Server is a DNS server, which may or may not be a keeldns.
type Server struct {
	Name, Node string
	Agent      bool
	// NodeAddresses are the ones that Kubernetes knows.
	NodeAddresses []netip.Addr
	// To and Port are where it gets its queries, as far as that is known.
	To   netip.Addr
	Port uint16

	program survey.Server
	connect func(context.Context) (client *inspect.Client, end func(), err error)
}

// Local is a Fleet of one server on this machine.
func Local(port uint16) *Fleet {
	return &Fleet{Servers: []Server{{
		Name: "this machine",
		connect: func(context.Context) (*inspect.Client, func(), error) {
			return inspect.NewLocalClient(port), func() {}, nil
		},
	}}}
}

// Find lists a cluster's servers.
func Find(ctx context.Context, client *kube.Client) (*Fleet, error) {
	dns, err := survey.Find(ctx, client)
	if err != nil {
		return nil, err
	}
	f := new(Fleet)
	for _, service := range dns.Services {
		f.Services = append(f.Services, Addresses(service.Spec.ClusterIPs...)...)
	}
	for _, pods := range [][]*survey.Pod{dns.Replicas, dns.Agents} {
		for _, ready := range []bool{true, false} {
			for _, pod := range pods {
				if pod.Running() && pod.Ready() == ready {
					f.Servers = append(f.Servers, serverIn(client, pod))
				}
			}
		}
	}
	if len(f.Servers) == 0 {
		return nil, errors.New("no DNS pod of the cluster is running; keeldns doctor may tell why")
	}
	return f, nil
}

// Addresses parses those of the texts that are addresses.
func Addresses(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// IsService reports whether an upstream is the central replicas.
func (f *Fleet) IsService(upstream netip.AddrPort) bool {
	return upstream.Port() == survey.Port && slices.Contains(f.Services, upstream.Addr())
}

// Serves reports whether an address leads to the central replicas or to a node agent.
func (f *Fleet) Serves(address netip.Addr) bool {
	return slices.Contains(f.Services, address) || slices.ContainsFunc(f.Servers, func(s Server) bool { return s.To == address })
}

func serverIn(client *kube.Client, pod *survey.Pod) Server {
	s := Server{Name: pod.Name, Node: pod.Spec.NodeName, Agent: pod.Agent, Port: pod.DNSPort, NodeAddresses: Addresses(pod.Status.HostIP)}
	for _, host := range pod.Status.HostIPs[min(1, len(pod.Status.HostIPs)):] {
		s.NodeAddresses = append(s.NodeAddresses, Addresses(host.IP)...)
	}
	if s.program = pod.Server; len(pod.LocalIPs) > 0 {
		s.To = pod.LocalIPs[0]
	}
	s.connect = func(ctx context.Context) (*inspect.Client, func(), error) {
		port, err := portOf(pod)
		if err != nil {
			return nil, nil, err
		}
		forward := func(ctx context.Context) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			return client.Forward(ctx, pod.Namespace, pod.Name, port)
		}
		first, err := forward(ctx)
		if apierrors.IsForbidden(err) || err != nil && strings.Contains(err.Error(), " is forbidden: ") {
			return nil, nil, &Forbidden{pod.Namespace, err}
		} else if err != nil {
			return nil, nil, err
		}
		// The Client would take a kubelet that refuses the first connection for a pod without an endpoint.
		var taken atomic.Bool
		return inspect.NewClient(port, func(ctx context.Context) (net.Conn, error) {
			if taken.Swap(true) {
				return forward(ctx)
			}
			return first, nil
		}), func() { _ = first.Close() }, nil
	}
	return s
}

func portOf(pod *survey.Pod) (uint16, error) {
	text, set := pod.Flag(inspect.PortFlag)
	switch port, err := strconv.ParseUint(text, 10, 16); {
	case !set && pod.Agent:
		return inspect.AgentPort, nil
	case !set:
		return inspect.ServerPort, nil
	case err != nil || port == 0:
		return 0, fmt.Errorf("it runs with -%s=%s", inspect.PortFlag, text)
	default:
		return uint16(port), nil
	}
}

// Forbidden is the error for a user who may not forward ports.
type Forbidden struct {
	Namespace string
	Cause     error
}

func (f *Forbidden) Error() string {
	return fmt.Sprintf("you may not look into the DNS pods: that takes the right to create pods/portforward in namespace %s\n%v", f.Namespace, f.Cause)
}

// ErrSilent is the error for a server that hangs, or whose node does.
var ErrSilent = errors.New("it does not answer")

// Session is a connection to a keeldns.
type Session struct {
	Server
	*inspect.Client
	Described inspect.About
	end       func()
}

// Open connects to the server.
func (s Server) Open(ctx context.Context) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client, end, err := s.connect(ctx)
	if err != nil {
		return nil, s.diagnose(err)
	}
	session := &Session{Server: s, Client: client, end: end}
	if session.Described, err = client.About(ctx); err != nil {
		session.Close()
		return nil, s.diagnose(err)
	}
	return session, nil
}

// diagnose puts a failure to connect in words that tell the user what to do.
func (s Server) diagnose(err error) error {
	timeout, timed := errors.AsType[net.Error](err)
	switch _, absent := errors.AsType[*inspect.Absent](err); {
	case timed && timeout.Timeout():
		return ErrSilent
	case absent && (s.program == survey.CoreDNS || s.program == survey.NodeCache):
		return fmt.Errorf("it seems to run %s, which has no way to look inside; keeldns install replaces it, and explain -conf works offline", s.program)
	}
	return err
}

// Close ends the Session.
func (s *Session) Close() {
	s.Client.Close()
	s.end()
}

// Title names the server for people.
func (s Server) Title() string {
	if s.Node == "" {
		return s.Name
	}
	return s.Name + " on " + s.Node
}
