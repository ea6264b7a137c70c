//go:build e2e && linux

package helm_test

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/test/e2e/probe"
	"github.com/keeldns/keeldns/test/internal/upstream"

	"github.com/keeldns/keeldns/test/e2e/cluster"
)

// outside gives the addresses that the upstreams have for a name.
func outside(name string, count int) (addresses []string) {
	for i := range count {
		addresses = append(addresses, upstream.Address(name+".", i).String())
	}
	return addresses
}

// platformNames has outside names that no cache holds yet, for each round.
func platformNames(round string) map[string][]string {
	fresh := "v4only." + round + ".example.com"
	return map[string][]string{
		"kube.site.example.org":                         {"203.0.113.4"},
		"ui.site.example.org":                           {"203.0.113.10"},
		"idp.site.example.org":                          {"203.0.113.10"},
		"boundary-worker.site.example.org":              {"203.0.113.11"},
		"boundary-worker.infra-system.site.example.org": {"203.0.113.11"},
		"kubernetes":                                    {"172.31.0.1"},
		"ingress-nginx-controller.infra-system":         {"172.31.1.1"},
		fresh:                                           outside(fresh, 1),
	}
}

// giveAddress does a load balancer controller's work.
func (s site) giveAddress(namespace, service, address string) error {
	_, err := s.TryKubectl("patch", "service", service, "--namespace="+namespace, "--subresource=status", "--type=merge",
		fmt.Sprintf(`--patch={"status":{"loadBalancer":{"ingress":[{"ip":%q}]}}}`, address))
	return err
}

func TestPlatformFromTerraform(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(t, read(t, "testdata/site.yaml"))
	cluster.Check(t, s.giveAddress("infra-system", "ingress-nginx-controller", "203.0.113.10"))
	cluster.Check(t, s.giveAddress("infra-system", "boundary-worker", "203.0.113.11"))

	primary, consul := upstream.IPs()[1], upstream.IPs()[2]
	w := s.workspace(t, "chart", fmt.Sprintf("cluster_ip = %q\nsite_resolver = %q\nconsul_server = %q\n", s.KubeDNS(), primary, consul))
	example := read(t, filepath.Join(s.Dir(), w.dir, "main.tf"))
	s.write(t, w.dir+"/main.tf", read(t, "testdata/platform.tf"))
	values := w.dir + "/values.yaml"

	step(t, "a load balancer from nothing", func(t *testing.T) {
		s.write(t, values, s.platformValues)
		s.run(t, w.apply()...)
		s.expect(t, platformNames("first"))
		s.expectField(t, "service kube-dns", "{.spec.type} {.spec.loadBalancerIP} {.spec.ports[*].protocol}", "LoadBalancer 203.0.113.5 UDP TCP")
		s.expectSpread(t, replicas, 2)
		w.expectEmptyPlan(t)
	})

	siteValues := edit(t, s.platformValues, "serviceType: LoadBalancer", "serviceType: ClusterIP",
		"loadBalancerIP: 203.0.113.5", `loadBalancerIP: ""`, ". /etc/resolv.conf", ". "+primary)
	step(t, "a valid change to the other shape", func(t *testing.T) {
		s.write(t, values, siteValues)
		s.LoseNothing(t, func() {
			s.run(t, w.apply()...)
			s.expect(t, platformNames("second"))
			s.expectSpread(t, replicas, 2)
		})
		s.expectField(t, "service kube-dns", "{.spec.type} {.spec.ports[*].protocol}", "ClusterIP UDP TCP")
	})

	step(t, "the primary upstream dies", func(t *testing.T) {
		target := probe.Target{Name: "cname-*.example.com.", Address: netip.MustParseAddr(outside("target.example.com", 1)[0])}
		s.Upstreams[1].Asked()
		p := s.StartProbe(t, probe.Plan{Rate: 20, Targets: []probe.Target{target}})
		s.Eventually(t, func() error {
			if s.Upstreams[1].Asked() == 0 {
				return errors.New("the primary has not been asked")
			}
			return nil
		})
		s.Upstreams[1].SetMode(upstream.Silent)
		defer s.Upstreams[1].SetMode(upstream.Up)
		s.expect(t, platformNames("third"))
		for _, loss := range p.Stop(t) {
			if t.Log(loss); loss.Fresh.Sent == 0 || loss.Fresh.Failed() > 0 || loss.Fresh.Slowest >= time.Second {
				t.Error("a look-up failed, or took a second")
			}
		}
	})

	step(t, "wrong Corefiles touch nothing", func(t *testing.T) {
		const touched, versions = "configmap/coredns-kube-dns deployment/coredns-kube-dns", "{.items[*].metadata.resourceVersion}"
		before := s.get(t, touched, versions)
		s.LoseNothing(t, func() {
			s.write(t, values, edit(t, siteValues, "name: rewrite", "name: rewrit"))
			s.refused(t, w.apply(), `Corefile:18: error: unknown directive "rewrit"`, `did you mean "rewrite"?`)
			s.write(t, values, edit(t, siteValues, "cluster.local", "cluster.locl"))
			s.refused(t, w.apply(), "the new Corefile does not resolve", `"kubernetes.default.svc.cluster.local" is answered now`)
		})
		s.expectField(t, touched, versions, before)
	})

	step(t, "the example says the same in variables", func(t *testing.T) {
		// It keeps the objects' names, which a new cluster would not need, and brings what the next step looks at.
		s.Apply(t, read(t, "testdata/monitoring-kinds.yaml"))
		const more = "{nameOverride: kube-dns, prometheus: {monitor: {enabled: true}, rules: {enabled: true}, dashboard: {enabled: true}}}"
		s.write(t, w.dir+"/main.tf", edit(t, example, "  node_local ", "  values = [\""+more+"\"]\n  node_local "))
		applied := make(chan error)
		go func() { _, err := s.try(t, w.apply()...); applied <- err }()
		s.Eventually(t, func() error { return s.giveAddress("kube-system", "kube-dns", "203.0.113.5") })
		cluster.Check(t, <-applied)
		s.expectSpread(t, replicas, 2) // The agents' connections stay with the old replicas until those have ended.

		s.Upstreams[2].Asked()
		names := platformNames("fourth")
		names["v4only.service.consul"] = outside("v4only.service.consul", 1)
		s.expect(t, names)
		if s.Upstreams[2].Asked() == 0 {
			t.Error("the stub domain's server has not been asked")
		}
		s.expectField(t, "daemonset node-local-dns", "{.status.numberReady}", "3")
		if got := s.run(t, "tofu", "-chdir="+w.dir, "output", "-raw", "load_balancer_address"); got != "203.0.113.5" {
			t.Errorf("the load balancer's address is %q", got)
		}
		w.expectEmptyPlan(t)
	})

	step(t, "the monitors lead to every pod's metrics", s.expectMonitors)
	step(t, "a node that is down fails no release", s.upgradeWithANodeDown)
	step(t, "the autoscaler has the rights that it needs", s.expectAutoscaler)

	step(t, "wrong variables are refused", func(t *testing.T) {
		for _, dir := range []string{"deploy/terraform/chart", "deploy/terraform/kubeadm"} {
			s.run(t, workspace{s, dir}.tofu("init")...)
			if out := s.run(t, "tofu", "-chdir="+dir, "test", "-no-color"); strings.Contains(out, " 0 passed") {
				t.Errorf("%s has no tests:\n%s", dir, out)
			}
		}
	})
}
