//go:build linux

package cluster

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed libc/resolve.c
var resolveSource []byte

// Resolver is a stub resolver, and the program in the client image that uses it.
type Resolver string

// The resolvers.
const (
	Glibc Resolver = "glibc"
	Musl  Resolver = "musl"
	Go    Resolver = "go"
)

func (r Resolver) program() string { return "/" + string(r) }

// Lookup is a kind of look-up.
type Lookup string

// The look-ups, and the lines that they give.
const (
	Host Lookup = "host" // Addresses of both families.
	SRV  Lookup = "srv"  // TARGET:PORT.
	PTR  Lookup = "ptr"  // The name of an address.
)

// Client is an ordinary pod in the namespace default. It belongs to a DaemonSet, so a drain leaves it there.
type Client struct {
	Pod, Address string
	cluster      *Cluster
}

func (c *Cluster) startClients() error {
	manifest, err := c.settings.render("clients.yaml")
	if err != nil {
		return err
	}
	// A DaemonSet that came before the account would back off.
	if err := c.awaitPath("/api/v1/namespaces/default/serviceaccounts/default"); err != nil {
		return err
	}
	if err := c.apply(manifest); err != nil {
		return err
	}
	pods, err := c.awaitPods("app=client", len(c.Nodes))
	for _, pod := range pods {
		if n := c.Node(pod.Spec.NodeName); n != nil {
			n.Client = Client{pod.Name, pod.Status.PodIP, c}
		}
	}
	return err
}

// Node finds a node by its name, or gives nil.
func (c *Cluster) Node(name string) *Node {
	for _, n := range c.Nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// Run runs a resolver's program in the pod.
func (c Client) Run(resolver Resolver, args ...string) (string, error) {
	return c.cluster.TryKubectl(append([]string{"exec", c.Pod, "--", resolver.program()}, args...)...)
}

// Resolve looks a name up as an application would, search path included, and gives the results in order.
func (c Client) Resolve(resolver Resolver, lookup Lookup, name string) ([]string, error) {
	out, err := c.Run(resolver, string(lookup), name)
	return slices.Sorted(strings.FieldsSeq(out)), err
}

// Expect is Resolve with an error for any other results than those wanted.
func (c Client) Expect(resolver Resolver, lookup Lookup, name string, want ...string) error {
	got, err := c.Resolve(resolver, lookup, name)
	if want = slices.Sorted(slices.Values(want)); err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s %s %s in %s: got %v, want %v", resolver, lookup, name, c.Pod, got, want)
	}
	return err
}
