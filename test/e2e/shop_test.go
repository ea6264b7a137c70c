//go:build e2e && linux

package e2e

import (
	_ "embed"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

//go:embed testdata/shop.yaml
var shopManifest string

const (
	webName     = "web.shop.svc.cluster.local"
	webAddress  = "10.96.0.80"
	centralPods = "k8s-app=kube-dns"
)

// shop is a cluster with some applications, and with keeldns in kubeadm's own manifest.
type shop struct {
	*cluster.Cluster
	db, many []string // Addresses.
}

func startShop(t testing.TB, options cluster.Options) *shop {
	image := cluster.KeeldnsImage(t)
	s := &shop{Cluster: cluster.Start(t, options)}
	s.AddKubeadmDNS(t, image)
	manifest := shopManifest
	for i := range 100 {
		s.many = append(s.many, fmt.Sprint("10.245.0.", i+1))
		manifest += "- addresses: [" + s.many[i] + "]\n"
	}
	s.Apply(t, manifest)
	s.Load(t, firstImage, image)
	for _, pod := range s.AwaitPods(t, "app=db", 2) {
		s.db = append(s.db, pod.Status.PodIP)
	}
	s.AwaitPods(t, centralPods, 2)
	s.awaitAnswers(t, s.KubeDNS().String())
	return s
}

// awaitAnswers waits for a server to know the newest pods, on every node. New Services and ready pods take a moment
// to reach kube-proxy's rules.
func (s *shop) awaitAnswers(t testing.TB, server string) {
	for i, n := range s.Nodes {
		s.awaitAnswer(t, n, server, fmt.Sprintf("db-%d.db.shop.svc.cluster.local", i%len(s.db)))
	}
}

// awaitAnswer waits until a server gives a node's client an address for a name.
func (s *shop) awaitAnswer(t testing.TB, n *cluster.Node, server, name string) {
	s.Eventually(t, func() error {
		_, err := n.Client.Run(cluster.Go, "flood", server+":53", name+".", "1")
		return err
	})
}

// outside gives the addresses that the upstreams have for a name.
func outside(name string) []string {
	v4 := upstream.Address(name+".", 0)
	if strings.HasPrefix(name, "v4only.") {
		return []string{v4.String()}
	}
	return []string{v4.String(), append(net.ParseIP("2001:db8::")[:12], v4...).String()}
}

// testNames looks up every kind of name with every resolver, each from another node.
func (s *shop) testNames(t *testing.T) {
	for i, resolver := range []cluster.Resolver{cluster.Glibc, cluster.Musl, cluster.Go} {
		client := s.Nodes[i].Client
		for _, c := range []struct {
			about  string
			lookup cluster.Lookup
			name   string
			want   []string
		}{
			{"API server by its short name", cluster.Host, "kubernetes", []string{"10.96.0.1"}},
			{"Service in another namespace", cluster.Host, "web.shop", []string{webAddress}},
			{"StatefulSet", cluster.Host, "db.shop.svc.cluster.local", s.db},
			{"pod of a StatefulSet", cluster.Host, "db-1.db.shop", s.db[1:]},
			{"SRV of a Service", cluster.SRV, "_http._tcp." + webName, []string{webName + ":80"}},
			{"SRV of a StatefulSet", cluster.SRV, "_sql._tcp.db.shop.svc.cluster.local",
				[]string{"db-0.db.shop.svc.cluster.local:5432", "db-1.db.shop.svc.cluster.local:5432"}},
			{"PTR of a Service", cluster.PTR, webAddress, []string{webName}},
			{"PTR of a pod", cluster.PTR, s.db[0], []string{"db-0.db.shop.svc.cluster.local"}},
			{"ExternalName", cluster.Host, "payments.shop", outside("v4only.example.org")},
			{"outside name", cluster.Host, "www.example.com", outside("www.example.com")},
			{"outside PTR", cluster.PTR, "192.0.2.7", []string{"host.example.com"}},
		} {
			t.Run(string(resolver)+"/"+c.about, func(t *testing.T) {
				cluster.Check(t, client.Expect(resolver, c.lookup, c.name, c.want...))
			})
		}
		t.Run(string(resolver)+"/100 addresses", func(t *testing.T) { s.testManyAddresses(t, client, resolver) })
		t.Run(string(resolver)+"/no such name", func(t *testing.T) {
			if got, err := client.Resolve(resolver, cluster.Host, "gone.shop"); err == nil || !strings.Contains(err.Error(), "no such host") {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func (s *shop) testManyAddresses(t *testing.T, client cluster.Client, resolver cluster.Resolver) {
	if resolver != cluster.Musl {
		cluster.Check(t, client.Expect(resolver, cluster.Host, "many.shop", s.many...))
		return
	}
	// musl keeps at most 48 addresses. Before 1.2.4 it has no TCP, and gets the 29 that fit in 512 bytes.
	got, err := client.Resolve(resolver, cluster.Host, "many.shop")
	cluster.Check(t, err)
	if len(slices.Compact(got)) < 29 || slices.ContainsFunc(got, func(a string) bool { return !slices.Contains(s.many, a) }) {
		t.Errorf("got %d addresses: %v", len(got), got)
	}
}
