//go:build !race

package dnstap

import (
	"net/netip"
	"testing"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/placeholder"
)

// The race detector makes a sync.Pool lose things.
func TestObserveAllocatesNothing(t *testing.T) {
	packet, err := new(dns.Msg).SetQuestion("a.test.", dns.TypeA).Pack()
	e := &pipeline.Exchange{Client: pipeline.Client{Remote: netip.MustParseAddrPort("192.0.2.1:53")}, Reply: packet}
	if err != nil || e.Request.Parse(packet) != nil {
		t.Fatal("cannot make a query")
	}
	observer := &tap{outlet: &outlet{endpoint: endpoint{queue: 10}, dropped: new(metrics.Counter)}, full: true, replyExtra: placeholder.Parse("{name}")}
	observer.outlet.queues.Store(new([]*queue))
	q := observer.outlet.attach()
	var frames []byte
	if n := testing.AllocsPerRun(100, func() { observer.Observe(e); frames, _ = q.take(frames) }); n != 0 || len(frames) == 0 {
		t.Errorf("%v allocations for %d bytes", n, len(frames))
	}
}
