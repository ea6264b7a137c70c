package manifests_test

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/autoscale"
	"github.com/keeldns/keeldns/internal/manifests"
)

const ownImage = "registry.example/keeldns:1"

func tryRender(t *testing.T, spec string, cluster manifests.Cluster) (*manifests.DNS, error) {
	t.Helper()
	resource := new(v1alpha1.CoreDNS)
	resource.Name, cluster.Image = "cluster", ownImage
	if err := yaml.UnmarshalStrict([]byte(spec), &resource.Spec); err != nil {
		t.Fatal(err)
	}
	return manifests.Render(resource, cluster)
}

func mustRender(t *testing.T, spec string, cluster manifests.Cluster) *manifests.DNS {
	t.Helper()
	dns, err := tryRender(t, spec, cluster)
	if err != nil {
		t.Fatal(err)
	}
	return dns
}

func editing(corefile string) manifests.Cluster {
	return manifests.Cluster{Config: &corev1.ConfigMap{Data: map[string]string{"Corefile": corefile}}}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func serverOf(dns *manifests.DNS) *corev1.Container {
	return manifests.ServerOf(&dns.Deployment.Spec.Template.Spec)
}

func TestDefaultsAreSafe(t *testing.T) {
	dns := mustRender(t, "{}", manifests.Cluster{})
	if err := dns.Check(); err != nil {
		t.Error(err)
	}
	same(t, "warnings", dns.Warnings, nil)
	same(t, "replicas", *dns.Deployment.Spec.Replicas, 2)
	same(t, "unavailable", dns.Deployment.Spec.Strategy.RollingUpdate.MaxUnavailable.String(), "0")
	same(t, "budget", dns.Budget.Spec.MaxUnavailable.String(), "1")
	same(t, "TCP", dns.Service.Spec.Ports[1].Protocol, corev1.ProtocolTCP)
	same(t, "args", serverOf(dns).Args, []string{"-conf", "/etc/coredns/Corefile", "-state-dir", "/dev/shm/keeldns", "-lameduck", "9s"})
	for _, object := range dns.Objects() {
		same(t, "owners of "+object.GetName(), len(object.GetOwnerReferences()), 0)
		same(t, "label of "+object.GetName(), object.GetLabels()[v1alpha1.ResourceLabel], "cluster")
	}
}

func TestKopsResource(t *testing.T) {
	text, err := os.ReadFile("../../test/inputs/kops-resource.yaml")
	if err != nil {
		t.Fatal(err)
	}
	resource := new(v1alpha1.CoreDNS)
	if err := yaml.UnmarshalStrict(text, resource); err != nil {
		t.Fatal(err)
	}
	dns, err := manifests.Render(resource, manifests.Cluster{Beside: true})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "name", dns.Deployment.Name, "coredns")
	same(t, "image", serverOf(dns).Image, "registry.k8s.io/coredns/coredns:v1.8.4")
	same(t, "args", serverOf(dns).Args, []string{"-conf", "/etc/coredns/Corefile"})
	same(t, "replicas", *dns.Deployment.Spec.Replicas, 4)
	same(t, "whether it sets replicas", dns.SetsReplicas, true)
	same(t, "address", dns.Service.Spec.ClusterIP, "100.64.0.10")
	same(t, "domain in the Corefile", strings.Contains(dns.Source, "kubernetes cluster.local in-addr.arpa"), true)
}

func TestBesideKubeadm(t *testing.T) {
	for _, name := range []string{"coredns", "keeldns"} {
		t.Run("a patch for "+name, func(t *testing.T) {
			dns := mustRender(t, `patches: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: `+name+`, namespace: kube-system}, spec: {replicas: 5}}]`,
				manifests.Cluster{Beside: true})
			same(t, "name", dns.Deployment.Name, "keeldns")
			same(t, "the Deployment's label", dns.Deployment.Labels["k8s-app"], "")
			same(t, "the pods' label", dns.Deployment.Spec.Template.Labels["k8s-app"], "kube-dns")
			same(t, "replicas", *dns.Deployment.Spec.Replicas, 5)
			same(t, "warnings", dns.Warnings, nil)
		})
	}
}

func TestRenderRefuses(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, namespace: kube-system}, "
	for name, c := range map[string]struct{ spec, want string }{
		"an unknown engine":      {"engine: bind", `spec.engine: engine "bind" is not known`},
		"an unknown version":     {"version: 0.0.1", "spec.version: version 0.0.1 is no known release"},
		"an unknown channel":     {"channel: edge", `spec.channel: there is no channel "edge"`},
		"an address":             {"dnsIP: 10.96.0", `spec.dnsIP: "10.96.0" is not an IP address`},
		"text in the domain":     {`dnsDomain: "a {\nlog"`, "spec.dnsDomain: "},
		"text in an upstream":    {`upstreams: ["192.0.2.1 {"]`, `spec.upstreams: "192.0.2.1 {" is neither IP nor IP:PORT`},
		"text in a zone":         {`upstreams: ["fe80::1%x\nlog"]`, "is neither IP nor IP:PORT"},
		"text in a stub domain":  {`stubDomains: {"a b": [192.0.2.1]}`, `spec.stubDomains: "a b" is not a domain name`},
		"a stub with no server":  {`stubDomains: {corp: []}`, "spec.stubDomains: corp: there is no server"},
		"a range":                {"reverseCIDRs: [10.0.0.0]", `spec.reverseCIDRs: "10.0.0.0" is not a range`},
		"nowhere for upstreams":  {`{upstreams: [192.0.2.1], corefile: ". {\nkubernetes\n}"}`, `has no "forward ." line`},
		"a loop":                 {"upstreams: [10.96.0.10]", "round in a loop"},
		"a stub for the cluster": {"stubDomains: {Cluster.Local: [192.0.2.1]}", "would hide the cluster's own names"},
		"a budget in words":      {"disruptionBudget: {minAvailable: some}", `"some" is neither a number`},
		"an unknown strategy":    {"updateStrategy: {type: Rolling}", "neither RollingUpdate nor Recreate"},
		"two counts":             {"{replicas: 2, autoscale: {linear: {nodesPerReplica: 1}}}", "not both"},
		"an empty rule":          {"autoscale: {linear: {}}", "spec.autoscale: coresPerReplica or nodesPerReplica must be given"},
		"half a step":            {"autoscale: {ladder: {nodesToReplicas: [[1]]}}", "the step [1] is not a pair"},
		"eBPF in CoreDNS":        {"{engine: coredns, kernelCache: true}", "spec.kernelCache: needs engine keeldns"},
		"a stray balancer":       {"loadBalancerIP: 192.0.2.1", "needs serviceType LoadBalancer"},
		"an agent's address":     {"nodeLocal: {address: 127.0.0.1}", "spec.nodeLocal: pods cannot ask"},
		"a patch to no replica":  {"patches: [" + deployment + "spec: {replicas: 0}}]", "at least one replica"},
		"a patch to no server":   {"patches: [" + deployment + "spec: {template: {spec: {containers: [{name: coredns, $patch: delete}]}}}}]", "no container coredns left"},
		"a patch with a typo":    {"patches: [" + deployment + "spec: {replica: 3}}]", "spec.patches[0], for apps/v1 Deployment kube-system/coredns: unknown field"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := tryRender(t, c.spec, manifests.Cluster{}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestRenderWarns(t *testing.T) {
	for name, c := range map[string]struct{ spec, want string }{
		"a patch that misses": {"patches: [{apiVersion: v1, kind: Service, metadata: {name: kube-dns}}]", "patches[0] matches nothing"},
		"all must stay":       {"{replicas: 2, disruptionBudget: {minAvailable: 2}}", "blocks every drain"},
		"none may go":         {"disruptionBudget: {maxUnavailable: 0%}", "blocks every drain"},
		"another port":        {`corefile: ".:1053 {\nkubernetes cluster.local\n}"`, "no server block has that port"},
		"another domain":      {`{dnsDomain: k8s.test, corefile: ". {\nkubernetes cluster.local\n}"}`, "no kubernetes directive has that zone"},
		"Recreate":            {"updateStrategy: {type: Recreate}", "without DNS"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := mustRender(t, c.spec, manifests.Cluster{}).Warnings; len(got) != 1 || !strings.Contains(got[0], c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestFieldsAreWorkedIntoTheCorefile(t *testing.T) {
	const (
		spec   = `{upstreams: [192.0.2.1, "[2001:db8::1]:5353"], reverseCIDRs: [10.0.0.0/8], stubDomains: {corp.example: [192.0.2.7]}}`
		before = "\ufeff.:53 {\r\n\tkubernetes k8s.test in-addr.arpa ip6.arpa {\r\n\t\tttl 5\r\n\t}\r\n\tforward a.example 192.0.2.9\r\n\tforward . /etc/resolv.conf # the node's\r\n}"
		after  = ".:53 {\n\tkubernetes k8s.test 10.0.0.0/8 {\n\t\tttl 5\n\t}\n\tforward a.example 192.0.2.9\n\tforward . 192.0.2.1 [2001:db8::1]:5353 # the node's\n}\n" +
			"corp.example:53 {\n    errors\n    cache 30\n    forward . 192.0.2.7\n}\n"
	)
	dns := mustRender(t, spec, editing(before))
	same(t, "Corefile", dns.ConfigMap.Data["Corefile"], after)
	same(t, "source", dns.Source, before)
	same(t, "domain", dns.DNSDomain, "k8s.test")
	same(t, "forwarded zones", manifests.OutlineOf(dns.ConfigMap.Data).Forwarded, []string{"a.example.", "corp.example."})
	same(t, "Corefile after a second time", mustRender(t, spec, editing(after)).ConfigMap.Data["Corefile"], after)
	if err := dns.Check(); err != nil {
		t.Error(err)
	}
}

func TestOnlyTwoPlaceholdersAreFilled(t *testing.T) {
	dns := mustRender(t, `{dnsDomain: k8s.test., corefile: "{{.DNSDomain}} {{ .DNSIP }} {{ .Name }}"}`, manifests.Cluster{DNSIP: netip.MustParseAddr("10.43.0.10")})
	same(t, "Corefile", dns.Source, "k8s.test 10.43.0.10 {{ .Name }}")
}

func TestTheLiveCorefileIsMigrated(t *testing.T) {
	cluster := editing(".:53 {\n    kubernetes cluster.local {\n        upstream\n    }\n}\n")
	cluster.ConfigVersion = "1.6.2"
	same(t, "upstream after 1.8.4", strings.Contains(mustRender(t, "version: 1.8.4", cluster).Source, "upstream"), false)
	same(t, "upstream under keeldns", strings.Contains(mustRender(t, "{}", cluster).Source, "upstream"), true)
}

func TestThePodFitsItsCorefile(t *testing.T) {
	for name, c := range map[string]struct {
		lines, ready string
		sleep        int64
	}{
		"kubeadm's":            {"health {\nlameduck 5s\n}\nready", "8181", 0},
		"a short lameduck":     {"health {\nlameduck 1500ms\n}\nready :9000", "9000", 4},
		"no health or ready":   {"errors", "dns-tcp", 5},
		"ready only on itself": {"ready localhost:8181", "dns-tcp", 5},
	} {
		t.Run(name, func(t *testing.T) {
			server := serverOf(mustRender(t, "engine: coredns", editing(". {\n"+c.lines+"\n}\n")))
			var sleep int64
			if server.Lifecycle != nil {
				sleep = server.Lifecycle.PreStop.Sleep.Seconds
			}
			same(t, "sleep", sleep, c.sleep)
			if probe := server.ReadinessProbe; probe.HTTPGet != nil {
				same(t, "port", probe.HTTPGet.Port.String(), c.ready)
			} else {
				same(t, "port", probe.TCPSocket.Port.String(), c.ready)
			}
		})
	}
}

func TestCheck(t *testing.T) {
	const mount = `patches: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, namespace: kube-system},
  spec: {template: {spec: {containers: [{name: coredns, volumeMounts: [{name: zones, mountPath: /zones}],
  env: [{name: UP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]}]}}}}]`
	for name, c := range map[string]struct{ spec, lines, want string }{
		"a typo":                        {"{}", "forwad . 192.0.2.1", `Corefile:2: unknown directive "forwad"; did you mean "forward"?`},
		"a typo for CoreDNS":            {"engine: coredns", "forwad . 192.0.2.1", `did you mean "forward"?`},
		"a brace for CoreDNS":           {"engine: coredns", "cache {\nerrors\nlog {", "never closed"},
		"a directive of CoreDNS":        {"{}", "etcd", "the CoreDNS directive etcd is not supported"},
		"the same for CoreDNS":          {"engine: coredns", "etcd\ndnssec\ngrpc . 192.0.2.1\ntrace\nsign x\non startup x", ""},
		"a third party's for CoreDNS":   {"engine: coredns", "k8s_gateway example.org", ""},
		"an error in an imported key":   {"{}", "import /etc/coredns/broken", "broken:1: "},
		"a file that is not there":      {"{}", "import /zones/extra", "spec.patches"},
		"a file that a patch mounts":    {mount, "import /zones/extra", ""},
		"a variable that the pod fills": {mount, "forward . {$UP}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := editing(". {\n" + c.lines + "\n}\n")
			cluster.Config.Data["broken"] = "cach 30\n"
			if err := mustRender(t, c.spec, cluster).Check(); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestReplicas(t *testing.T) {
	size := autoscale.Size{Nodes: 40, MilliCores: 160_000}
	for name, c := range map[string]struct {
		spec    string
		cluster manifests.Cluster
		want    int32
	}{
		"left open":        {"{}", manifests.Cluster{Replicas: 7}, 7},
		"given":            {"replicas: 1", manifests.Cluster{Replicas: 7}, 1},
		"linear":           {"autoscale: {linear: {nodesPerReplica: 16}}", manifests.Cluster{Size: size}, 3},
		"a ladder to zero": {"autoscale: {ladder: {nodesToReplicas: [[1, 0]]}}", manifests.Cluster{Size: size}, 1},
		"an unknown size":  {"autoscale: {linear: {nodesPerReplica: 16}}", manifests.Cluster{Replicas: 7}, 7},
	} {
		t.Run(name, func(t *testing.T) {
			same(t, "replicas", *mustRender(t, c.spec, c.cluster).Deployment.Spec.Replicas, c.want)
		})
	}
}

func TestSizeDoesNotFlap(t *testing.T) {
	grown := manifests.SizeFor(1000, 10_000, 0)
	same(t, "size", grown, 65536)
	same(t, "size at half", manifests.SizeFor(500, 5000, grown), grown)
	same(t, "size at a hundredth", manifests.SizeFor(10, 100, grown), 16384)
	same(t, "limit", serverOf(mustRender(t, "{}", manifests.Cluster{SizedFor: grown})).Resources.Limits.Memory().String(), "218Mi")
}

func TestRevision(t *testing.T) {
	revise := func(corefile string) (*manifests.DNS, *manifests.Revision) {
		dns := mustRender(t, "nodeLocal: {watch: true}", editing(corefile))
		return dns, manifests.NewRevision(&dns.Deployment.Spec.Template, dns.ConfigMap)
	}
	dns, revision := revise(". {\nerrors\n}\n")
	if _, other := revise(". {\nlog\n}\n"); other.ID == revision.ID {
		t.Error("two Corefiles share a revision")
	}
	stored := revision.ConfigMap()
	read, err := manifests.RevisionIn(stored)
	if err != nil {
		t.Fatal(err)
	}
	same(t, "template", read.Template(), revision.Template())
	same(t, "the replicas' ConfigMap", read.Template().Spec.Volumes[0].ConfigMap.Name, stored.Name)
	agent := &manifests.First[*appsv1.DaemonSet](dns.NodeObjects).Spec.Template.Spec
	revision.Pin(agent)
	same(t, "the agents' ConfigMap", agent.Volumes[0].ConfigMap.Name, stored.Name)

	stored.Data["Corefile"] = "edited"
	if _, err := manifests.RevisionIn(stored); err == nil || !strings.Contains(err.Error(), "does not hold the revision") {
		t.Errorf("an edited revision gave %v", err)
	}
}

func FuzzEditsKeepTheCorefile(f *testing.F) {
	f.Add(".:53 {\n kubernetes a in-addr.arpa {\n }\n forward . x # y\n}")
	f.Add("(s) {\nforward . \"a\nb\"\nkubernetes\n}\n. {\nimport s\n}")
	f.Fuzz(func(t *testing.T, corefile string) {
		dns, err := tryRender(t, "{upstreams: [192.0.2.1], reverseCIDRs: [10.0.0.0/8]}", editing(corefile))
		if err == nil && dns.Source != corefile {
			t.Errorf("the source became %q", dns.Source)
		}
	})
}

func TestWhatTheCorefileNamesIsInherited(t *testing.T) {
	cluster := editing(". {\nforward . {$UP}\nimport /etc/coredns/custom/*.override\n}\n")
	cluster.Predecessor = new(corev1.PodSpec)
	err := yaml.UnmarshalStrict([]byte(`{volumes: [{name: config-volume}, {name: custom}, {name: unused}], containers: [{name: sidecar}, {name: coredns,
  env: [{name: UP, value: 192.0.2.1}, {name: UNUSED}],
  volumeMounts: [{name: config-volume, mountPath: /etc/coredns}, {name: custom, mountPath: /etc/coredns/custom}, {name: unused, mountPath: /x}]}]}`), cluster.Predecessor)
	if err != nil {
		t.Fatal(err)
	}
	dns := mustRender(t, "{}", cluster)
	same(t, "variables", serverOf(dns).Env, []corev1.EnvVar{{Name: "UP", Value: "192.0.2.1"}})
	same(t, "volumes", dns.Deployment.Spec.Template.Spec.Volumes[1:], []corev1.Volume{{Name: "custom"}})
	same(t, "mounts", len(serverOf(dns).VolumeMounts), 2)
	if err := dns.Check(); err != nil {
		t.Error(err)
	}
}
