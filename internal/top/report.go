// Package top adds up the traffic of a cluster's DNS servers, and shows who asks for what.
package top

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/keeldns/keeldns/internal/traffic"
)

// Report is the traffic of the last few seconds. Rates are in queries a second, and shares lie between 0 and 1.
type Report struct {
	Seconds  float64 `json:"seconds"`
	Replicas int     `json:"replicas"`
	Agents   int     `json:"agents"`
	Load
	Tiers     map[traffic.Tier]float64 `json:"tiers"`
	Workloads []Workload               `json:"workloads"`
	Names     []Name                   `json:"names"`
	Failures  []Failure                `json:"failures"`
	Upstreams []Upstream               `json:"upstreams"`
	// Warnings say what is missing from the picture.
	Warnings []string `json:"warnings"`
}

// Load is some of the queries.
type Load struct {
	Rate float64 `json:"rate"`
	// Waste is the share of them that are misses along a search path, and Failed that of all other failures.
	Waste  float64 `json:"waste"`
	Failed float64 `json:"failed"`
}

// Workload is a client, or a group of them.
type Workload struct {
	Namespace string `json:"namespace,omitempty"`
	// Name is a pod's, KIND/NAME for its owner or for a node, or else an address.
	Name string `json:"name"`
	Load
	MostAsked string `json:"mostAsked"`
}

// Name is the queries for one name, of all types, with the misses that led up to it.
type Name struct {
	Name string `json:"name"`
	Load
	MostlyFrom string `json:"mostlyFrom"`
}

// Failure is a question that gets no answer.
type Failure struct {
	Name       string  `json:"name"`
	Type       string  `json:"type"`
	Rcode      string  `json:"rcode"`
	Rate       float64 `json:"rate"`
	MostlyFrom string  `json:"mostlyFrom"`
}

// Upstream is a server that is forwarded to.
type Upstream struct {
	Address netip.AddrPort `json:"address"`
	// Central says that it is the cluster's own DNS, as node agents ask it.
	Central bool    `json:"central,omitempty"`
	Rate    float64 `json:"rate"`
	Failed  float64 `json:"failed"`
	// Milliseconds is the mean time to a reply.
	Milliseconds float64 `json:"milliseconds"`
	Trouble      string  `json:"trouble,omitempty"`
}

// Grouping is what counts as one Workload.
type Grouping string

// The groupings.
const (
	ByPod       Grouping = "pod"
	ByOwner     Grouping = "owner"
	ByNamespace Grouping = "namespace"
)

// Groupings lists them all.
func Groupings() []Grouping { return []Grouping{ByPod, ByOwner, ByNamespace} }

// sum is a Load in the making, and the rate of each of its parts.
type sum struct {
	all, wasted, failed float64
	parts               map[string]float64
}

func (s *sum) load() Load { return Load{s.all, share(s.wasted, s.all), share(s.failed, s.all)} }

func share(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

func (s *sum) largestPart() (largest string) {
	for part, rate := range s.parts {
		if cmp.Or(cmp.Compare(rate, s.parts[largest]), cmp.Compare(largest, part)) > 0 {
			largest = part
		}
	}
	return largest
}

// sums has a sum for each key.
type sums[K interface {
	comparable
	String() string
}] map[K]*sum

func (all sums[K]) add(key K, part string, q *query) {
	s := all[key]
	if s == nil {
		s = &sum{parts: map[string]float64{}}
		all[key] = s
	}
	s.add(q)
	s.parts[part] += q.rate
}

func (s *sum) add(q *query) {
	if s.all += q.rate; q.wasted {
		s.wasted += q.rate
	} else if q.failed() {
		s.failed += q.rate
	}
}

// busiest returns at most so many keys, by falling rate.
func (all sums[K]) busiest(limit int) []K {
	keys := slices.SortedFunc(maps.Keys(all), func(a, b K) int {
		if order := cmp.Compare(all[b].all, all[a].all); order != 0 {
			return order
		}
		return cmp.Compare(a.String(), b.String())
	})
	return keys[:min(len(keys), limit)]
}
