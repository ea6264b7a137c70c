package prometheus

import (
	"slices"
	"sync"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/metrics"
	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/wire"
)

// Count returns a stage that counts the queries that pass through it, replays included.
func Count(registry *metrics.Registry, next pipeline.Handler) pipeline.Handler {
	sizes := []float64{0, 100, 200, 300, 400, 511, 1023, 2047, 4095, 8291, 16e3, 32e3, 48e3, 64e3}
	return &counter{
		next:   next,
		series: map[labels]*series{},
		requests: registry.Counters("coredns_dns_requests_total", "Queries received.",
			"server", "zone", "view", "proto", "family", "type"),
		withDO: registry.Counters("coredns_dns_do_requests_total", "Queries with the DO bit.", "server", "zone", "view"),
		responses: registry.Counters("coredns_dns_responses_total", "Replies, by response code and the directive that made them.",
			"server", "zone", "view", "rcode", "plugin"),
		durations: registry.Distributions("coredns_dns_request_duration_seconds", "Time from a query to its reply.",
			metrics.TimeBuckets(), 1e9, "server", "zone", "view"),
		requestSizes: registry.Distributions("coredns_dns_request_size_bytes", "Size of queries.",
			sizes, 1, "server", "zone", "view", "proto"),
		responseSizes: registry.Distributions("coredns_dns_response_size_bytes", "Size of replies.",
			sizes, 1, "server", "zone", "view", "proto"),
	}
}

type counter struct {
	next                                   pipeline.Handler
	requests, withDO, responses            *metrics.Counters
	durations, requestSizes, responseSizes *metrics.Distributions

	mu     sync.RWMutex
	series map[labels]*series
}

// labels is all that tells one kind of query from another in the metrics.
type labels struct {
	site         *pipeline.Site
	plugin       string
	qtype, rcode uint16
	transport    pipeline.Transport
	ipv6, do     bool
}

// series is the metrics of one kind of query, looked up once.
type series struct {
	requests, responses, withDO         *metrics.Counter
	duration, requestSize, responseSize *metrics.Distribution
}

// namedTypes get a label value of their own. The rest are "other", so that clients cannot add series at will.
var namedTypes = []uint16{
	dns.TypeA, dns.TypeAAAA, dns.TypeSRV, dns.TypePTR, dns.TypeHTTPS, dns.TypeSVCB, dns.TypeCNAME, dns.TypeTXT, dns.TypeMX, dns.TypeNS,
	dns.TypeSOA, dns.TypeDS, dns.TypeDNSKEY, dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeAXFR, dns.TypeIXFR, dns.TypeANY,
}

func (c *counter) Serve(q *pipeline.Query) *pipeline.Answer {
	a := c.next.Serve(q)
	if q.Internal() {
		return a
	}
	key := labels{site: q.Site, plugin: a.Plugin, rcode: uint16(a.Rcode), transport: q.Transport(), ipv6: q.IPv6(), do: q.DO}
	if slices.Contains(namedTypes, q.Type) {
		key.qtype = q.Type
	}
	c.mu.RLock()
	s := c.series[key]
	c.mu.RUnlock()
	if s == nil {
		s = c.add(key)
	}
	q.Observe(s)
	return a
}

func (c *counter) add(key labels) *series {
	server, zone, view, proto := key.site.Server, key.site.Zone, key.site.View, key.transport.String()
	family, qtype := "1", "other"
	if key.ipv6 {
		family = "2"
	}
	if key.qtype != 0 {
		qtype = dns.TypeToString[key.qtype]
	}
	s := &series{
		requests:     c.requests.With(server, zone, view, proto, family, qtype),
		responses:    c.responses.With(server, zone, view, wire.RcodeName(int(key.rcode)), key.plugin),
		duration:     c.durations.With(server, zone, view),
		requestSize:  c.requestSizes.With(server, zone, view, proto),
		responseSize: c.responseSizes.With(server, zone, view, proto),
	}
	if key.do {
		s.withDO = c.withDO.With(server, zone, view)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.series[key] = s
	return s
}

func (s *series) Observe(e *pipeline.Exchange) {
	s.requests.Add(e.Shard, e.Times)
	s.responses.Add(e.Shard, e.Times)
	s.duration.Observe(e.Shard, uint64(e.Took), e.Times)
	s.requestSize.Observe(e.Shard, uint64(len(e.Request.Packet)), e.Times)
	s.responseSize.Observe(e.Shard, uint64(len(e.Reply)), e.Times)
	if s.withDO != nil {
		s.withDO.Add(e.Shard, e.Times)
	}
}

func (*series) CountsOnly() {}
