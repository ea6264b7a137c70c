package explain

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/pipeline"
)

// What the kubelet gives a pod unless it is told otherwise.
const (
	defaultDomain = "cluster.local."
	DefaultNdots  = 5
	maxSearch     = 32
)

// MaxNdots is the most that resolvers take.
const MaxNdots = 15

// Lookup is what an application asks its resolver.
type Lookup struct {
	// Name is searched for unless it ends in a dot.
	Name      string
	Type      uint16
	Client    Client
	Transport pipeline.Transport
	// NoUpstream stops each query where it would leave the cluster.
	NoUpstream bool
}

// Client is the pod that asks.
type Client struct {
	Namespace string `json:"namespace"`
	// Pod is empty for any pod of the Namespace.
	Pod     string     `json:"pod,omitempty"`
	Address netip.Addr `json:"address"`
	Ndots   int        `json:"ndots"`
	// Search starts out as the pod's own domains. The kubelet's come before them, unless OwnSearchOnly.
	Search        []string `json:"search"`
	OwnSearchOnly bool     `json:"-"`
	// Nameserver is the first of a pod that chooses its own, and otherwise zero.
	Nameserver netip.Addr `json:"nameserver,omitzero"`
}

// ParseQuestion reads a name, and a type that may be empty. An address stands for its reverse name.
func ParseQuestion(name, qtype string) (l Lookup, err error) {
	l.Name, l.Type = name, dns.TypeA
	if reverse, err := dns.ReverseAddr(name); err == nil {
		l.Name, l.Type = reverse, dns.TypePTR
	}
	if l.Name, err = ParseName(l.Name); err != nil {
		return l, err
	}
	if qtype == "" {
		return l, nil
	}
	upper := strings.ToUpper(qtype)
	known, ok := dns.StringToType[upper]
	if number, err := strconv.ParseUint(strings.TrimPrefix(upper, "TYPE"), 10, 16); err == nil {
		known, ok = uint16(number), true
	}
	switch l.Type = known; {
	case !ok:
		return l, fmt.Errorf("%q is not a record type, such as A, AAAA, SRV or PTR", qtype)
	case l.Type == dns.TypeAXFR || l.Type == dns.TypeIXFR:
		return l, fmt.Errorf("%s asks for a zone transfer, and explain follows look-ups", upper)
	}
	return l, nil
}

// ParseName spells a name as the servers do, in printable ASCII. It keeps a final dot, and adds none.
func ParseName(name string) (string, error) {
	spelled, ok := dnsname.Respell(name)
	switch {
	case !ok:
		return "", fmt.Errorf("%q is not a domain name", name)
	case dns.IsFqdn(name):
		return spelled, nil
	}
	return strings.TrimSuffix(spelled, "."), nil
}

func (c *Client) addKubeletSearch(domain string, hostSearch []string) {
	all := c.Search
	if !c.OwnSearchOnly {
		all = slices.Concat([]string{c.Namespace + ".svc." + domain, "svc." + domain, domain}, hostSearch, c.Search)
	}
	c.Search = []string{}
	for _, entry := range all {
		entry = strings.TrimSuffix(dnsname.Canonical(entry), ".")
		if entry != "" && len(c.Search) < maxSearch && !slices.Contains(c.Search, entry) {
			c.Search = append(c.Search, entry)
		}
	}
}

// candidates lists the names that a resolver asks for, in turn (resolv.conf(5)).
func (c *Client) candidates(name string) (names []string) {
	if dns.IsFqdn(name) {
		return []string{name}
	}
	for _, domain := range c.Search {
		if full, ok := dnsname.Respell(name + "." + domain + "."); ok {
			names = append(names, full)
		}
	}
	if strings.Count(name, ".") >= c.Ndots {
		return slices.Insert(names, 0, name+".")
	}
	return append(names, name+".")
}
