// Package upstreamtest is a resolver on loopback for tests to forward to.
package upstreamtest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
)

// Behaviour makes the reply to a query that came over "udp" or "tcp". Nil is silence.
type Behaviour func(query *dns.Msg, network string) *dns.Msg

// Resolver listens on one port, over UDP and TCP.
type Resolver struct {
	// Address is its IP:PORT.
	Address string

	behaviour atomic.Pointer[Behaviour]
	mu        sync.Mutex
	asked     map[string]int
	sources   map[string]bool
}

// Start returns a Resolver that lives as long as the test.
func Start(t testing.TB, behaviour Behaviour) *Resolver {
	t.Helper()
	r := &Resolver{asked: map[string]int{}, sources: map[string]bool{}}
	r.Behave(behaviour)
	packets, streams := ListenBoth(t)
	r.Address = streams.Addr().String()
	_ = packets.SetReadBuffer(1 << 20)
	r.Serve(t, &dns.Server{PacketConn: packets})
	r.Serve(t, &dns.Server{Listener: streams})
	return r
}

// ListenBoth opens a loopback port that is free for both UDP and TCP.
func ListenBoth(t testing.TB) (*net.UDPConn, net.Listener) {
	t.Helper()
	for tries := 0; ; tries++ {
		streams, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(streams.Addr().(*net.TCPAddr).AddrPort()))
		if err == nil {
			return packets, streams
		}
		if _ = streams.Close(); tries == 20 {
			t.Fatal(err)
		}
	}
}

// Serve answers on one more socket, such as a TLS listener.
func (r *Resolver) Serve(t testing.TB, server *dns.Server) {
	started := make(chan struct{})
	server.Handler, server.UDPSize, server.NotifyStartedFunc = r, dns.DefaultMsgSize, func() { close(started) }
	go func() { _ = server.ActivateAndServe() }() // It ends with Shutdown.
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
}

// Behave changes what the Resolver says from now on.
func (r *Resolver) Behave(behaviour Behaviour) { r.behaviour.Store(&behaviour) }

// Asked is the number of queries so far for a name.
func (r *Resolver) Asked(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.asked[dns.Fqdn(name)]
}

// Sources is the number of sockets that queries have come from.
func (r *Resolver) Sources() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.sources)
}

// ServeDNS implements dns.Handler.
func (r *Resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	behaviour, network := *r.behaviour.Load(), w.RemoteAddr().Network()
	r.mu.Lock()
	r.asked[query.Question[0].Name]++
	r.sources[network+w.RemoteAddr().String()] = true
	r.mu.Unlock()
	if reply := behaviour(query, network); reply != nil {
		_ = w.WriteMsg(reply) // The asker may have gone.
	}
}

// Silent answers nothing.
func Silent(*dns.Msg, string) *dns.Msg { return nil }

// Says answers with a response code and records such as "300 A 192.0.2.1", whose owner is the name asked. SOA records
// go in the authority section.
func Says(rcode int, records ...string) Behaviour {
	return func(query *dns.Msg, _ string) *dns.Msg {
		reply := new(dns.Msg).SetRcode(query, rcode)
		reply.RecursionAvailable, reply.Compress = true, true
		for _, text := range records {
			rr, err := dns.NewRR(". " + text)
			if err != nil {
				panic(err)
			}
			if rr.Header().Rrtype == dns.TypeSOA {
				reply.Ns = append(reply.Ns, rr)
			} else {
				rr.Header().Name = query.Question[0].Name
				reply.Answer = append(reply.Answer, rr)
			}
		}
		return reply
	}
}
