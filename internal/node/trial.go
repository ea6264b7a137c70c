package node

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/node/host"
)

// awaitForwarding holds the first lease back while the agent fails a question that the central replicas answer, as it
// does when TCP to them is blocked, or has yet to read the cluster. The fall-back then serves the node, and a rollout stops at its first nodes.
func (a *Agent) awaitForwarding(ctx context.Context) {
	central, err := a.source.central()
	if err != nil || len(a.layout.Fallbacks) == 0 {
		return
	}
	own := a.layout.Own(a.layout.Fallbacks[0].Is4())
	name, _ := dns.ReverseAddr(central.String()) // A cluster name that needs no knowledge of the cluster's domain.
	release := func() {}
	defer func() { release() }()
	for warned := false; !a.server.Ready() || !resolves(ctx, own, netip.AddrPortFrom(own, a.options.Port), name); warned = true {
		if !resolves(ctx, netip.Addr{}, netip.AddrPortFrom(central, a.options.Port), name) {
			return // Holding back would gain nothing.
		}
		if !warned && a.succeeds {
			release = a.withhold(ctx)
		}
		if !warned && a.options.Watch {
			a.log.Warningf("The central replicas resolve %s and the agent does not, so it leaves the queries to them; can it read the API server?", name)
		} else if !warned {
			a.log.Warningf("The central replicas resolve %s and the agent does not, so it leaves the queries to them; can it reach %s over TCP?", name, central)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
		a.repairLink()
		a.repairRules()
	}
}

// withhold keeps the node's queries with the central replicas, until release has returned. A predecessor's lease would
// let them reach this agent too, since the two share their ports.
func (a *Agent) withhold(ctx context.Context) (release func()) {
	holding, stop := context.WithCancel(ctx)
	var beating sync.WaitGroup
	for _, h := range a.heartbeats {
		beating.Go(func() {
			for beats := time.Tick(beatEvery); holding.Err() == nil; <-beats {
				_ = h.ask(host.WithholdID) // Where nobody answers there is no lease either.
			}
		})
	}
	return func() {
		stop()
		if beating.Wait(); ctx.Err() == nil { // An agent that is ending had better be gone before the last beat runs out.
			time.Sleep(host.Lease)
		}
	}
}

// resolves asks several times, since a predecessor on the same port may get some of the queries.
func resolves(ctx context.Context, from netip.Addr, server netip.AddrPort, name string) bool {
	client := dns.Client{Dialer: new(net.Dialer), Timeout: time.Second}
	if from.IsValid() {
		client.Dialer.LocalAddr = net.UDPAddrFromAddrPort(netip.AddrPortFrom(from, 0))
	}
	query := new(dns.Msg).SetQuestion(name, dns.TypePTR)
	query.Id = host.TrialID
	for range trials {
		reply, _, err := client.ExchangeContext(ctx, query, server.String())
		if err != nil || reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
			return false
		}
	}
	return true
}
