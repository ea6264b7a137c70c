package traffic

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/pipeline"
)

const dropped = -1

func exchange(tb testing.TB, client, name string, rcode int) *pipeline.Exchange {
	query := new(dns.Msg).SetQuestion(name, dns.TypeA)
	packet, err := query.Pack()
	e := &pipeline.Exchange{Client: pipeline.Client{Remote: netip.AddrPortFrom(netip.MustParseAddr(client), 4000)}, Times: 1}
	if err != nil || e.Request.Parse(packet) != nil {
		tb.Fatalf("%s makes no query: %v", name, err)
	}
	if rcode != dropped {
		e.Reply, _ = new(dns.Msg).SetRcode(query, rcode).Pack()
	}
	return e
}

func TestAQuietServerIsCountedExactly(t *testing.T) {
	r, longest := NewRecorder(), strings.Repeat(strings.Repeat("a", 62)+".", 4)+"b."
	r.Offer(exchange(t, "10.0.0.1", "Web.Shop.", dns.RcodeSuccess), ReplyTable, nil)
	r.Offer(exchange(t, "10.0.0.1", "web.shop.", dns.RcodeSuccess), ReplyTable, nil)
	r.Offer(exchange(t, "fd00::1", `a\027[2J\.b.`, dropped), Pipeline, new(pipeline.Forwarding))
	r.Offer(exchange(t, "10.0.0.2", longest, dns.RcodeRefused), Pipeline, nil)
	sample := exchange(t, "10.0.0.3", ".", dns.RcodeNameError)
	sample.Times, sample.Client.Transport = 64, pipeline.TLS
	r.Add(sample, Kernel)

	var got []string
	for _, row := range r.Take().Rows {
		got = append(got, fmt.Sprint(row))
	}
	want := []string{
		"{10.0.0.1 false web.shop. 1 NOERROR table 2}", "{10.0.0.2 false " + longest + " 1 REFUSED pipeline 1}",
		"{10.0.0.3 true . 1 NXDOMAIN kernel 64}", `{fd00::1 false a\027[2j\.b. 1 DROPPED pipeline 1}`,
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if rows := append(r.Take().Rows, r.Take().Rows...); len(rows) > 0 {
		t.Errorf("later frames have %v", rows)
	}
}

func TestUpstreams(t *testing.T) {
	r, e, to := NewRecorder(), exchange(t, "10.0.0.1", "a.", dns.RcodeSuccess), netip.MustParseAddrPort("192.0.2.1:53")
	r.Offer(e, Pipeline, &pipeline.Forwarding{To: to, Took: time.Millisecond, OverUDP: true})
	r.Offer(e, Pipeline, &pipeline.Forwarding{To: to, Took: time.Hour, Failed: true})
	if got, want := r.Take().Upstreams, []Upstream{{Address: to, Count: 2, OverUDP: 1, Failed: 1, Took: time.Millisecond}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for port := range uint16(1000) {
		r.Offer(e, Pipeline, &pipeline.Forwarding{To: netip.AddrPortFrom(to.Addr(), port)})
	}
	if got := len(r.Take().Upstreams); got != maxUpstreams {
		t.Errorf("a frame has %d upstreams", got)
	}
}

func TestAFloodOfFreshNamesIsChargedToItsClient(t *testing.T) {
	const frames, each = 10, 20_000
	r, steady := NewRecorder(), exchange(t, "10.0.0.2", "steady.", dns.RcodeSuccess)
	var flood []*pipeline.Exchange
	for i := range each {
		flood = append(flood, exchange(t, "10.0.0.1", fmt.Sprintf("n%d.test.", i), dns.RcodeNameError))
	}
	counts := map[string]float64{}
	for frame := range frames {
		for i, e := range flood {
			if r.Offer(e, Pipeline, nil); i%4 == 0 {
				r.Offer(steady, ReplyTable, nil)
			}
		}
		if frame > 0 && r.taken > samples*3/2 {
			t.Errorf("frame %d took %d samples", frame, r.taken)
		}
		for _, row := range r.Take().Rows {
			counts[row.Client.String()] += float64(row.Count)
		}
	}
	// The bounds lie more than seven standard deviations out.
	for client, want := range map[string]float64{"10.0.0.1": frames * each, "10.0.0.2": frames * each / 4} {
		if math.Abs(counts[client]/want-1) > 0.15 {
			t.Errorf("%s has %.0f queries, want about %.0f", client, counts[client], want)
		}
	}
}

func TestOffersDoNotAllocate(t *testing.T) {
	r, e := NewRecorder(), exchange(t, "10.0.0.1", "web.shop.svc.cluster.local.", dns.RcodeSuccess)
	f := &pipeline.Forwarding{To: netip.MustParseAddrPort("192.0.2.1:53")}
	if allocations := testing.AllocsPerRun(100, func() { r.Offer(e, Pipeline, f) }); allocations > 0 {
		t.Errorf("%.1f allocations", allocations)
	}
}

// BenchmarkOffer gives the cost of a query to a server that is being watched, by the queries that it gets a second.
func BenchmarkOffer(b *testing.B) {
	for _, rate := range []int{1000, 10_000, 300_000} {
		b.Run(fmt.Sprint(rate), func(b *testing.B) {
			r, e := NewRecorder(), exchange(b, "10.0.0.1", "web.shop.svc.cluster.local.", dns.RcodeSuccess)
			for i := 1; b.Loop(); i++ {
				if r.Offer(e, ReplyTable, nil); i%rate == 0 {
					r.Take()
				}
			}
		})
	}
}
