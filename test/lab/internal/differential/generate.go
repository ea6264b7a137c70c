// Package differential makes cases from seeds, and judges whether two servers' answers to one differ in a way that is
// not among keeldns's deliberate differences from CoreDNS.
package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/keeldns/keeldns/test/internal/casefile"
)

// generator makes one case. Whatever adds to the cluster or the Corefile also adds the names that it bears on.
type generator struct {
	random *rand.Rand
	domain string // The cluster's.
	files  []casefile.File
	// names are asked for at random, and inventory, of "TYPE NAME", in full.
	names, inventory []string
}

// Generate gives the case of a seed, without expected output.
func Generate(seed uint64) *casefile.Case {
	g := &generator{random: rand.New(rand.NewPCG(seed, 0))}
	g.domain = g.pick("cluster.local", "cluster.local", "k8s.corp.internal")
	g.addFile("cluster.yaml", g.cluster())
	g.addFile("Corefile", g.corefile())
	c := &casefile.Case{Comment: fmt.Sprintf("Generated from seed %d.\n", seed), Files: g.files}
	for _, line := range slices.Concat([]string{"apply cluster.yaml", "start"}, g.queries()) {
		c.Steps = append(c.Steps, casefile.Step{Line: line})
	}
	return c
}

// Started tells whether a recorded case's server ran.
func Started(c *casefile.Case) bool {
	return slices.ContainsFunc(c.Steps, func(s casefile.Step) bool { return s.Verb() == "start" && slices.Contains(s.Want, "running") })
}

func (g *generator) pick(choices ...string) string { return choices[g.random.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

// maybe gives text one time in n, and else nothing.
func (g *generator) maybe(n int, text string) string {
	if g.oneIn(n) {
		return text
	}
	return ""
}

func (g *generator) addFile(name, text string) {
	g.files = append(g.files, casefile.File{Name: name, Text: text})
}

// know notes a name, and the types that it may have.
func (g *generator) know(name string, types ...string) {
	g.names = append(g.names, name)
	for _, qtype := range types {
		g.inventory = append(g.inventory, qtype+" "+name)
	}
}

// queries asks the inventory plainly, which shows the judge what exists, then at random. No question comes twice, since
// how far a cached TTL has run down depends on the machine. The server's caches are reached when the lab repeats a step.
func (g *generator) queries() (lines []string) {
	const random = 150
	asked := map[string]bool{}
	ask := func(question, options string) {
		if key := strings.ToLower(question); !asked[key] {
			asked[key] = true
			lines = append(lines, "query "+question+options)
		}
	}
	for _, question := range g.inventory {
		ask(question, g.pick("", " edns=1232", " tcp"))
	}
	for range random {
		qtype := g.pick("A", "A", "A", "AAAA", "AAAA", "SRV", "SRV", "TXT", "PTR", "CNAME", "MX", "NS", "SOA", "HTTPS")
		ask(qtype+" "+g.vary(g.pick(g.names...)), g.options())
	}
	return lines
}

// vary gives the name, or one near it.
func (g *generator) vary(name string) string {
	_, parent, hasParent := strings.Cut(name, ".")
	switch n := g.random.IntN(12); {
	case n == 0 && hasParent:
		return parent
	case n == 1 && hasParent:
		return "absent." + parent
	case n == 2:
		return g.pick("x.", "_http._tcp.", "_tcp.") + name
	case n == 3:
		return strings.ToUpper(name[:1]) + name[1:]
	case n == 4:
		return name + "." + g.pick("shop.svc.", "svc.", "") + g.domain
	}
	return name
}

func (g *generator) options() string {
	return g.maybe(5, " tcp") + g.maybe(3, g.pick(" edns=1232", " edns=512", " edns=4096", " do", " nsid")) +
		g.maybe(15, " cd") + g.maybe(15, " norec") + g.maybe(6, g.pick(" v6", " from=10.244.0.10", " from=10.244.0.20", " from=10.244.0.99"))
}
