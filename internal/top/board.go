package top

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/traffic"
)

// View is what a Report covers.
type View struct {
	// Namespace, unless it is empty, leaves out the clients in all others.
	Namespace string
	Grouping  Grouping
	// Limit bounds each list.
	Limit int
}

// board works out one Report.
type board struct {
	View
	sources   []source
	holders   map[netip.Addr]holder
	search    searchPath
	isCentral func(netip.AddrPort) bool
	// agents has each by the addresses of its node.
	agents map[netip.Addr]*source
}

// query is a Row as it counts in the Report.
type query struct {
	*traffic.Row
	rate   float64
	holder holder
	// stem is what the application wrote, if the query is wasted.
	stem     string
	wasted   bool
	listedAs string
}

func (q *query) failed() bool { return q.Rcode != dns.RcodeToString[dns.RcodeSuccess] }

type (
	workloadKey struct{ namespace, name string }
	nameKey     string
	failureKey  struct{ name, qtype, rcode string }
)

func (k workloadKey) String() string { return strings.Trim(k.namespace+"/"+k.name, "/") }
func (k nameKey) String() string     { return string(k) }
func (k failureKey) String() string  { return k.name + " " + k.qtype + " " + k.rcode }

func (b *board) report() *Report {
	r := &Report{Tiers: map[traffic.Tier]float64{}, Workloads: []Workload{}, Names: []Name{}, Failures: []Failure{}, Upstreams: b.upstreams()}
	b.survey(r)
	var (
		queries, existing = b.queries()
		total             sum
		workloads         = sums[workloadKey]{}
		names             = sums[nameKey]{}
		failures          = sums[failureKey]{}
	)
	for i := range queries {
		queries[i].listedAs = b.meant(&queries[i], existing)
	}
	foldSwarms(queries)
	for i := range queries {
		q := &queries[i]
		client, name := b.workloadOf(q), q.listedAs
		total.add(q)
		r.Tiers[q.Tier] += q.rate
		workloads.add(client, name, q)
		names.add(nameKey(name), client.String(), q)
		if q.failed() && !q.wasted {
			failures.add(failureKey{name, dns.Type(q.Type).String(), q.Rcode}, client.String(), q)
		}
	}
	r.Load = total.load()
	for tier, rate := range r.Tiers {
		r.Tiers[tier] = share(rate, r.Rate)
	}
	for _, k := range workloads.busiest(b.Limit) {
		r.Workloads = append(r.Workloads, Workload{k.namespace, k.name, workloads[k].load(), workloads[k].largestPart()})
	}
	for _, k := range names.busiest(b.Limit) {
		r.Names = append(r.Names, Name{string(k), names[k].load(), names[k].largestPart()})
	}
	for _, k := range failures.busiest(b.Limit) {
		r.Failures = append(r.Failures, Failure{k.name, k.qtype, k.rcode, failures[k].all, failures[k].largestPart()})
	}
	return r
}

// survey counts the servers, and learns from them what the queries do not tell.
func (b *board) survey(r *Report) {
	b.agents = map[netip.Addr]*source{}
	for i := range b.sources {
		s := &b.sources[i]
		if s.watched() && s.Agent {
			r.Agents++
		} else if s.watched() {
			r.Replicas++
		}
		r.Seconds, b.search.domain = max(r.Seconds, s.seconds()), cmp.Or(b.search.domain, s.about.ClusterDomain)
		for _, domain := range s.about.HostSearch {
			if !slices.Contains(b.search.hostSearch, domain) {
				b.search.hostSearch = append(b.search.hostSearch, domain)
			}
		}
		for _, address := range slices.Concat(s.NodeAddresses, s.about.Addresses) {
			if other := b.agents[address]; s.Agent && (other == nil || !other.watched()) {
				b.agents[address] = s
			}
		}
	}
	b.search.domain = cmp.Or(b.search.domain, "cluster.local.")
}

// queries returns those that count, and the names that are known to exist.
func (b *board) queries() (queries []query, existing map[string]bool) {
	rows := 0
	for _, s := range b.sources {
		for _, frame := range s.frames {
			rows += len(frame.Rows)
		}
	}
	queries, existing = make([]query, 0, rows), map[string]bool{}
	for _, s := range b.sources {
		seconds := s.seconds()
		for _, frame := range s.frames {
			for i := range frame.Rows {
				q := query{Row: &frame.Rows[i], rate: share(float64(frame.Rows[i].Count), seconds), holder: b.holderOf(frame.Rows[i].Client, &s)}
				if !q.failed() {
					existing[q.Name] = true
				}
				if (s.Agent || !b.relayed(q.Row)) && cmp.Or(b.Namespace, q.holder.Namespace) == q.holder.Namespace {
					queries = append(queries, q)
				}
			}
		}
	}
	for name := range existing {
		if front, ok := labelsBefore(name, "svc."+b.search.domain); ok {
			_, namespace := dnsname.CutLast(front)
			b.search.namespaces[namespace] = true
		}
	}
	b.markWaste(queries)
	return queries, existing
}

// markWaste spares a name that is itself searched for, such as web-0.web.shop.svc.cluster.local. By its shape it may be
// a step, but an application has written it.
func (b *board) markWaste(queries []query) {
	written := map[string]bool{}
	mark := func() {
		for i := range queries {
			if q := &queries[i]; !q.wasted && q.Rcode == dns.RcodeToString[dns.RcodeNameError] {
				if q.stem, q.wasted = b.search.stem(q.Name, q.holder.Namespace); q.wasted {
					written[q.stem] = true
				}
			}
		}
	}
	// Only the other steps of a search tell example.com.svc from a Service in a namespace that is not known.
	mark()
	b.search.endings = map[string]bool{}
	for stem := range written {
		if front, last := dnsname.CutLast(stem); front != "" {
			b.search.endings[last] = true
		}
	}
	mark()
	for i := range queries {
		q := &queries[i]
		q.wasted = q.wasted && !written[strings.TrimSuffix(q.Name, ".")]
	}
}

func (b *board) holderOf(address netip.Addr, asked *source) holder {
	if asked.Agent && asked.has(address) {
		return holder{Node: asked.Node}
	}
	if agent := b.agents[address]; agent != nil {
		return holder{Node: agent.Node}
	}
	return b.holders[address]
}

// relayed reports whether a central replica's query is one that an agent has counted for its pod already. The node's
// own programs ask over UDP, as an agent does only if its Corefile lacks force_tcp.
func (b *board) relayed(row *traffic.Row) bool {
	agent := b.agents[row.Client]
	if agent == nil || !agent.watched() {
		return false
	}
	return row.Stream || slices.ContainsFunc(agent.frames, func(f traffic.Frame) bool {
		return slices.ContainsFunc(f.Upstreams, func(u traffic.Upstream) bool { return u.OverUDP > 0 && b.isCentral(u.Address) })
	})
}

func (b *board) workloadOf(q *query) workloadKey {
	switch h, agent := q.holder, b.agents[q.Client]; {
	case h == holder{}:
		return workloadKey{name: q.Client.String()}
	case h.Pod == "" && q.Stream && agent != nil && !agent.watched():
		return workloadKey{name: "pods behind " + agent.Name}
	case h.Pod == "":
		return workloadKey{name: "node/" + h.Node}
	case b.Grouping == ByOwner:
		return workloadKey{h.Namespace, h.Owner}
	case b.Grouping == ByNamespace:
		return workloadKey{namespace: h.Namespace}
	default:
		return workloadKey{h.Namespace, h.Pod}
	}
}

// meant is the name that a query is listed under: for a wasted one, that at which its search ends.
func (b *board) meant(q *query, existing map[string]bool) string {
	name := q.Name
	if q.wasted {
		name = q.stem + "."
		for _, domain := range append([]string{"svc." + b.search.domain, b.search.domain}, b.search.hostSearch...) {
			if existing[q.stem+"."+domain] {
				name = q.stem + "." + domain
				break
			}
		}
	}
	return cmp.Or(strings.TrimSuffix(name, "."), ".")
}

// foldSwarms lists as *.DOMAIN the names that are many and rare within one domain. No list could show them, and the
// servers' sketches know only their sum.
func foldSwarms(queries []query) {
	const many, rare = 100, 0.01
	domains := sums[nameKey]{}
	domainOf := func(q *query) nameKey { return nameKey(strings.TrimSuffix(dnsname.Parent(q.listedAs), ".")) }
	for i := range queries {
		domains.add(domainOf(&queries[i]), queries[i].listedAs, &queries[i])
	}
	for i := range queries {
		q := &queries[i]
		if domain := domains[domainOf(q)]; len(domain.parts) >= many && domain.parts[q.listedAs] < rare*domain.all {
			q.listedAs = strings.TrimSuffix("*."+string(domainOf(q)), ".")
		}
	}
}

func (b *board) upstreams() []Upstream {
	all := map[netip.AddrPort]Upstream{}
	for _, s := range b.sources {
		seconds := s.seconds()
		for i, frame := range s.frames {
			for _, told := range frame.Upstreams {
				u := all[told.Address] // With rates in Failed and Milliseconds, until the end.
				u.Address, u.Central = told.Address, b.isCentral(told.Address)
				u.Rate, u.Failed = u.Rate+share(float64(told.Count), seconds), u.Failed+share(float64(told.Failed), seconds)
				if u.Milliseconds += share(float64(told.Took)/float64(time.Millisecond), seconds); i == len(s.frames)-1 {
					u.Trouble = cmp.Or(u.Trouble, told.Trouble)
				}
				all[told.Address] = u
			}
		}
	}
	list := slices.AppendSeq([]Upstream{}, maps.Values(all))
	for i, u := range list {
		list[i].Failed, list[i].Milliseconds = share(u.Failed, u.Rate), share(u.Milliseconds, u.Rate-u.Failed)
	}
	slices.SortFunc(list, func(a, b Upstream) int {
		return cmp.Or(cmp.Compare(b.Trouble, a.Trouble), cmp.Compare(b.Rate, a.Rate), a.Address.Compare(b.Address))
	})
	return list[:min(len(list), b.Limit)]
}
