//go:build e2e && linux

// Package doctor plants faults on a real cluster, for keeldns doctor and the alert rules to find.
package doctor

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/doctor"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/test/e2e/cluster"
	"github.com/keeldns/keeldns/test/internal/upstream"
)

const (
	keeldnsImage = cluster.Registry + "/keeldns:1"

	soundCorefile = `.:53 {
    errors
    health
    ready
    kubernetes cluster.local in-addr.arpa {
        ttl 5
    }
    prometheus :9153
    forward . 10.250.0.53 10.250.0.54
    cache 30
    loop
    reload 2s
}
`
	// keeldns has no such directive, which is no fault of CoreDNS's.
	onlyCoreDNS = "erratic.test:53 {\n    erratic\n}\n"
	// Only a traced question shows this loop, and keeldns finds the next by itself.
	unguardedLoop = "circle.test:53 {\n    prometheus :9153\n    forward . 10.96.0.99:5353 {\n        max_concurrent 20\n    }\n}\n"
	guardedLoop   = "round.test:53 {\n    loop\n    forward . /etc/resolv.conf\n}\n"

	// The operator has metrics only with a resource. It takes nothing over for this one.
	refusedResource = `apiVersion: addons.x-k8s.io/v1alpha1
kind: CoreDNS
metadata: {name: main, namespace: kube-system}
spec: {corefile: ". {\n cahce\n}"}`
)

var (
	//go:embed testdata/services.yaml
	services string
	//go:embed testdata/looper.yaml
	looper string
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	p := admit(t, cluster.Start(t, cluster.Options{ClusterDNS: netip.MustParseAddr("10.96.0.53")}))
	p.Apply(t, services)
	p.AddStockDNS(t)
	p.Load(t, keeldnsImage, cluster.KeeldnsImage(t))
	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	step("kubeadm's CoreDNS lacks only a budget", func(t *testing.T) {
		p.expectStock(t)
		p.addAgents(t)
	})
	step("faults on CoreDNS", p.testCoreDNS)
	step("missing rights are not passes", p.testRights)

	prometheus := p.startPrometheus(t)
	step("nothing on a healthy keeldns", func(t *testing.T) {
		p.setCorefile(t, soundCorefile)
		p.system(t, "set", "image", "deployment/coredns", "coredns="+keeldnsImage)
		p.expectHealthy(t, `^keeldns \S+$`)
		prometheus.expectAlerts(t)
	})
	step("faults on keeldns", p.testKeeldns)
	step("alerts", func(t *testing.T) {
		p.Apply(t, refusedResource)
		prometheus.expectAlerts(t, "KeeldnsCorefileRefused", "KeeldnsForwardingLoop", "KeeldnsKernelCacheUnavailable", "KeeldnsOperatorStalled", "KeeldnsUpstreamDown")
	})
	step("every metric and label exists", prometheus.testQueries)
}

func (p *patient) expectStock(t *testing.T) {
	want := diagnosis{doctor.Budget: {"warning: no PodDisruptionBudget"}}
	if pods := p.AwaitPods(t, cluster.DNSPods, 2); pods[0].Spec.NodeName == pods[1].Spec.NodeName {
		want[doctor.Spread] = []string{"replicas share a node"}
	}
	p.expect(t, want)
}

func (p *patient) addAgents(t *testing.T) {
	p.Kubectl(t, "label", "nodes", "--all", "dns=agent")
	manifest, err := manifests.Node{Image: keeldnsImage, NodeSelector: map[string]string{"dns": "agent"}, KernelCache: []string{"veth*"}}.YAML()
	cluster.Check(t, err)
	p.Apply(t, string(manifest))
}

func (p *patient) testCoreDNS(t *testing.T) {
	corefile := soundCorefile + onlyCoreDNS + unguardedLoop
	want, reconnect := p.plantFaults(t, corefile, "50Mi", "")
	// keeldns's parser cannot judge this directive, so only the pods can tell.
	p.setCorefile(t, strings.Replace(corefile, "erratic\n", "erratic {\n drop often\n }\n", 1))
	looper := strings.ReplaceAll(looper, "STOCK_IMAGE", cluster.KubeadmDNSImage)
	p.Apply(t, looper)
	maps.Copy(want, diagnosis{
		doctor.Replicas: {`warning: .* has 2 of 3 replicas ready.*looper-.*Loop`},
		doctor.Budget:   {`warning: no PodDisruptionBudget selects 3 replicas`},
		doctor.Corefile: {`error: 2 pods of Deployment kube-system/coredns refused the Corefile.*Restart failed`},
		doctor.Loop:     {`error: .*kube-system/coredns.*a question for names under circle.test came back`, `error: .*kube-system/looper.*Loop \(127`},
	})
	report := p.expect(t, want)

	p.setCorefile(t, soundCorefile+onlyCoreDNS)
	p.Upstreams[1].SetMode(upstream.Up)
	reconnect()
	p.system(t, "delete", "deployment/looper", "--wait=false")
	p.paste(t, report, doctor.Spread, doctor.Budget, doctor.Service, doctor.Kubelets, doctor.Agents, doctor.Memory)
	p.expectHealthy(t, `^coredns \S+, keeldns \S+$`)
	p.AwaitDNS(t)
}

func (p *patient) testKeeldns(t *testing.T) {
	corefile := soundCorefile + unguardedLoop + guardedLoop
	// Without its capabilities the kernel cache cannot start, which has a metric.
	want, _ := p.plantFaults(t, corefile, "36Mi", `"args":["-conf","/etc/coredns/Corefile","-kernel-cache=eth0"],`)
	p.setCorefile(t, strings.Replace(corefile, "cache", "cahce", 1))
	const name = `second; $(exit 1) 'budget'` // The API server allows this, and the fix must still be one command.
	p.system(t, "create", "pdb", name, "--selector=k8s-app=kube-dns", "--min-available=1")
	maps.Copy(want, diagnosis{
		doctor.Budget:   {`error: the budgets kube-dns and second.* select the same replicas`},
		doctor.Corefile: {`error: .* would refuse its Corefile\ncoredns/Corefile:10: unknown directive "cahce"`},
		doctor.Loop:     {`error: .*keeldns has taken 127.0.0.53:53 out.*a question for names under circle.test came back`},
	})
	p.paste(t, p.expect(t, want), doctor.Budget)
	if left := p.system(t, "get", "pdb", "--output=name"); strings.Count(left, "\n") != 1 || strings.Contains(left, "second") {
		t.Errorf("the fix left these budgets:\n%s", left)
	}
}

// plantFaults plants those that are the same for both servers. reconnect gives a replica its API server back.
func (p *patient) plantFaults(t *testing.T, corefile, memory, container string) (want diagnosis, reconnect func()) {
	p.setCorefile(t, corefile)
	p.Kubectl(t, "cordon", "node2", "node3")
	p.system(t, "patch", "deployment/coredns", "--patch", fmt.Sprintf(`{"spec":{"strategy":{"rollingUpdate":{"maxSurge":2}},"template":{"spec":{
		"terminationGracePeriodSeconds":1,"dnsPolicy":"None","dnsConfig":{"nameservers":["127.0.0.53"]},
		"containers":[{"name":"coredns",%s"readinessProbe":{"periodSeconds":1,"failureThreshold":30},
			"resources":{"requests":{"memory":%[2]q},"limits":{"memory":%[2]q}}}]}}}}`, container, memory))
	p.Kubectl(t, "label", "node/node3", "dns-")
	p.system(t, "patch", "service/kube-dns", "--type=json", "--patch", `[{"op":"replace","path":"/spec/ports","value":[{"port":53,"protocol":"UDP"}]}]`)
	p.system(t, "delete", "service/dns-10-96-0-53")
	p.AwaitRollout(t, "deployment/coredns")
	cutOff := p.AwaitPods(t, cluster.DNSPods, 2)[0]
	p.Kubectl(t, "uncordon", "node2", "node3")
	p.Upstreams[1].SetMode(upstream.Silent)

	firewall := func(verb string) {
		_, err := p.Node(cutOff.Spec.NodeName).Run("", "iptables", "-w", "-t", "mangle", verb, "FORWARD", "-d", cutOff.Status.PodIP, "-p", "tcp", "--sport", "6443", "-j", "DROP")
		cluster.Check(t, err)
	}
	firewall("-I")
	missed := "missed-by-" + cutOff.Name
	p.Kubectl(t, "create", "service", "clusterip", missed, "--tcp=80")
	return diagnosis{
		doctor.Spread:    {`warning: replicas share a node.*node1: `},
		doctor.Service:   {`error: Service kube-system/kube-dns has no TCP`},
		doctor.Kubelets:  {`error: pods on node1, node2 and node3 ask 10.96.0.53, which is the address of no DNS Service`},
		doctor.Agents:    {`warning: no agent serves node3, since .* wants the label dns=agent`},
		doctor.Upstreams: {`the upstream 10.250.0.54:53 does not answer`},
		doctor.Answers:   {`^error: ` + cutOff.Name + ` is not in step.*` + missed + `.default.svc.cluster.local.: NXDOMAIN, where the API has 10\.`},
		doctor.Memory:    {`the memory limit of Deployment kube-system/coredns, \d+ MiB, is too low.*needs about`},
	}, func() { firewall("-D") }
}

func (p *patient) setCorefile(t *testing.T, corefile string) {
	patch, err := json.Marshal(map[string]map[string]string{"data": {"Corefile": corefile}})
	cluster.Check(t, err)
	p.system(t, "patch", "configmap/coredns", "--patch", string(patch))
}

// testRights has the cluster's role view, which reads no node and forwards no port.
func (p *patient) testRights(t *testing.T) {
	report, status := p.visit(t, p.userWith(t, "view"))
	if status != 3 || report.OK {
		t.Errorf("exit status %d, with ok %t, want 3 and false", status, report.OK)
	}
	hidden := map[doctor.Check]bool{doctor.Spread: true, doctor.Kubelets: true, doctor.Agents: true, doctor.Loop: true, doctor.Upstreams: true, doctor.Answers: true}
	for _, result := range report.Checks {
		refused := result.Status == doctor.Incomplete && strings.Contains(result.Unchecked[0].Reason, "forbidden")
		if hidden[result.Check] && !refused || !hidden[result.Check] && result.Status != doctor.Passed {
			t.Errorf("%s is %s", result.Check, result.Status)
		}
	}
	t.Log("\n" + text(report))
}
