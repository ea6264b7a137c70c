//go:build linux

package cluster

import (
	"net/netip"
	"testing"

	"github.com/keeldns/keeldns/test/e2e/probe"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

const apiName = "kubernetes.default.svc.cluster.local."

// gentleRate lets several clusters run side by side on two cores. A gap of 20 ms still costs a query.
const gentleRate = 100

func (o Options) apiAddress() netip.Addr { return o.ServiceRange.Masked().Addr().Next() }

// LoseNothing runs f while every client asks its nameserver for a cluster name and an outside name. A query on a fresh
// socket that fails, fails the test. Long-lived sockets are only logged, since conntrack holds them to a replica until
// kube-proxy has seen it go.
//
// The outside name may be cached, though a new replica must forward it. Names that never repeat wait for an upstream that
// shares the test's cores, and a reply that is on its way when kube-proxy flushes a replica's flows is lost with any server.
func (c *Cluster) LoseNothing(t testing.TB, f func()) {
	t.Helper()
	outside := netip.AddrFrom4([4]byte(upstream.Address("target.example.com.", 0)))
	// Three, so that each kind of socket gets both names.
	inside := probe.Target{Name: apiName, Address: c.apiAddress()}
	p := c.StartProbe(t, probe.Plan{Rate: gentleRate, Targets: []probe.Target{inside, inside, {Name: "target.example.com.", Address: outside}}})
	f()
	for _, loss := range p.Stop(t) {
		if t.Log(loss); loss.Fresh.Failed() > 0 || loss.Fresh.Sent == 0 {
			t.Errorf("%d of %d queries on fresh sockets failed on %s", loss.Fresh.Failed(), loss.Fresh.Sent, loss.Node)
		}
	}
}
