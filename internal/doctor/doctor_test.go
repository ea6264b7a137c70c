package doctor

import (
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/terminal"
	"github.com/keeldns/keeldns/internal/words"
)

type (
	seen = *facts.Cluster
	// fault spoils the cluster, or what is seen of it. Each of want is a finding or a gap, in order, with "…" for any text.
	fault struct {
		about string
		world func(*world)
		seen  func(seen)
		want  []string
	}
)

func printed(r Report) string {
	var out strings.Builder
	r.Print(terminal.Printer{Out: &out})
	return out.String()
}

func resembles(text, pattern string) bool {
	for i, part := range strings.Split(pattern, "…") {
		before, after, found := strings.Cut(text, part)
		if text = after; !found || i == 0 && before != "" {
			return false
		}
	}
	return true
}

// run requires that no other check has anything to say.
func run(t *testing.T, faults []fault) {
	for _, f := range faults {
		t.Run(f.about, func(t *testing.T) {
			w := newWorld()
			if f.world != nil {
				f.world(w)
			}
			c := w.seen(t)
			if f.seen != nil {
				f.seen(c)
			}
			report := Judge(c, Options{})
			var got []string
			for _, result := range report.Checks {
				for _, f := range result.Findings {
					got = append(got, fmt.Sprintf("%s %s: %s %q fix: %s: %s", f.Severity, result.Check, f.Problem, f.Evidence, f.Fix.Advice, strings.Join(f.Fix.Commands, "; ")))
					if len(f.Objects) == 0 || f.Fix.Advice == "" || len(f.Fix.Commands) == 0 {
						t.Errorf("a finding lacks its objects or its fix: %+v", f)
					}
				}
				for _, gap := range result.Unchecked {
					got = append(got, fmt.Sprintf("unchecked %s: %s: %s", result.Check, words.List(gap.Objects), gap.Reason))
				}
			}
			matches := len(got) == len(f.want) && report.OK == (len(got) == 0)
			for i := 0; matches && i < len(got); i++ {
				matches = resembles(got[i], f.want[i])
			}
			if !matches {
				t.Errorf("got ok %t and\n%s\nwant\n%s", report.OK, strings.Join(got, "\n"), strings.Join(f.want, "\n"))
			}
		})
	}
}

func all(steps ...func(*world)) func(*world) {
	return func(w *world) {
		for _, step := range steps {
			step(w)
		}
	}
}

func editing(old, new string) func(*world) { return func(w *world) { w.edit(old, new) } }

func onCoreDNS(w *world) { w.server = survey.CoreDNS }

func crowded(w *world) { w.replicaNodes = []string{"n1", "n1"} }

func TestReplicasAndSpread(t *testing.T) {
	run(t, []fault{
		{about: "a healthy keeldns"},
		{about: "a healthy CoreDNS with agents", world: all(onCoreDNS, func(w *world) { w.addAgents("n1", "n2", "n3") })},
		{about: "one crashes", seen: func(c seen) { crash(c.Visits[1], "panic") },
			want: []string{"warning replicas: …has 1 of 2 replicas ready…dns-2: cannot start (CrashLoopBackOff); its log ends: panic…describe pod/dns-2"}},
		{about: "an init container has no image", seen: func(c seen) {
			crash(c.Visits[1], "")
			c.Visits[1].Status = *parsed[corev1.PodStatus](`{initContainerStatuses: [{image: zones, state: {waiting: {reason: ErrImagePull, message: not found}}}],
				containerStatuses: [{name: coredns, state: {waiting: {reason: PodInitializing}}}]}`)
		}, want: []string{"warning replicas: …dns-2: cannot pull the image zones: not found"}},
		{about: "one is on a lost node", seen: func(c seen) { c.Replicas[1].Status.Conditions, c.Lost = nil, map[string]bool{"n2": true} },
			want: []string{"warning replicas: …dns-2: its node, n2, is not ready"}},
		{about: "scaled to nothing", world: func(w *world) { *w.deployment.Spec.Replicas, w.replicaNodes, w.budgets = 0, nil, nil },
			want: []string{"error replicas: …is scaled to 0…scale deployment/coredns --replicas=2",
				"unchecked loop: …no replica is ready", "unchecked upstreams: …no replica is ready", "unchecked answers: …no replica is ready"}},
		{about: "all crash", seen: func(c seen) { crash(c.Visits[0], "panic"); crash(c.Visits[1], "panic") },
			want: []string{"error replicas: ", "unchecked loop: …no replica is ready", "unchecked upstreams: …no replica is ready", "unchecked answers: "}},
		{about: "a pod is not made", world: func(w *world) { *w.deployment.Spec.Replicas = 3 },
			want: []string{"warning replicas: …has 2 pods, and is to have 3…describe deployment/coredns"}},
		{about: "two on one node", world: crowded, want: []string{"warning spread: replicas share a node…n1: dns-1 and dns-2…delete pod/dns-2"}},
		{about: "nothing keeps them apart", world: all(crowded, func(w *world) { w.podSpec().TopologySpreadConstraints = nil }),
			want: []string{`warning spread: …patch deployment/coredns -p '{"spec":{"template":{"spec":{"topologySpreadConstraints":[{"maxSkew":1,`}},
		{about: "the other nodes are cordoned or tainted", world: all(crowded, func(w *world) {
			w.nodes[1].Cordoned, w.nodes[2].Taints = true, []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		})},
		{about: "the other nodes are not selected", world: all(crowded, func(w *world) { w.podSpec().NodeSelector = map[string]string{"role": "dns"} })},
		{about: "a rollout's surge", world: func(w *world) { w.replicaNodes = []string{"n1", "n1", "n2"} }},
		{about: "more replicas than nodes", world: func(w *world) { *w.deployment.Spec.Replicas, w.replicaNodes = 4, []string{"n1", "n1", "n2", "n3"} }},
		{about: "one replica, from Helm", world: func(w *world) {
			*w.deployment.Spec.Replicas, w.replicaNodes, w.deployment.Annotations = 1, []string{"n1"}, map[string]string{helmRelease: "dns"}
		}, want: []string{"warning spread: …has one replica…set replicaCount in the values of the Helm release dns…--replicas=2"}},
		{about: "one replica on the only node", world: func(w *world) {
			*w.deployment.Spec.Replicas, w.replicaNodes, w.nodes, w.budgets = 1, []string{"n1"}, w.nodes[:1], nil
		}},
		{about: "kubeadm's Deployment rests beside ours", seen: func(c seen) {
			d := parsed[appsv1.Deployment](soundDeployment)
			d.Name, *d.Spec.Replicas = "stock", 0
			c.Workloads = append(c.Workloads, survey.OfDeployment(d))
		}},
		{about: "no right to list nodes", seen: func(c seen) { c.Nodes = facts.Try[[]*survey.Node]{Err: errRefused} },
			want: []string{"unchecked spread: Nodes: forbidden", "unchecked kubelets: Nodes: forbidden"}},
	})
}

func TestServiceWithoutReplicas(t *testing.T) {
	const cloudDNS, agent = "169.254.169.254", "169.254.20.10"
	var (
		none   = func(w *world) { *w.deployment.Spec.Replicas, w.replicaNodes, w.budgets = 0, nil, nil }
		broken = []string{"error replicas: …is scaled to 0", "unchecked loop: ", "unchecked upstreams: ", "unchecked answers: "}
		asking = func(address, label string) func(*world) {
			return all(none, func(w *world) {
				for _, n := range w.nodes {
					n.Kubelet.ClusterDNS, n.Labels[label] = []string{address}, "x"
				}
			})
		}
		onGKE  = func(address string) func(*world) { return asking(address, "cloud.google.com/gke-nodepool") }
		agents = func(upstream string) func(*world) {
			return func(w *world) {
				w.addAgents("n1", "n2", "n3")
				w.setFile("local", "Corefile.base", strings.Replace(agentCorefile, "__PILLAR__CLUSTER__DNS__", upstream, 1))
			}
		}
		second = func(c seen) {
			c.Services = append(c.Services, parsed[corev1.Service](`{metadata: {namespace: kube-system, name: old},
				spec: {selector: {k8s-app: old}, clusterIPs: [10.96.0.99], ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}}`))
		}
	)
	run(t, []fault{
		{about: "GKE with Cloud DNS", world: onGKE(cloudDNS)},
		{about: "and agents in front of that", world: all(onGKE(agent), agents(cloudDNS))},
		{about: "agents that forward to the Service", world: all(onGKE(agent), agents("__PILLAR__CLUSTER__DNS__")), want: broken},
		{about: "one node still asks the Service", world: all(onGKE(cloudDNS), func(w *world) { w.nodes[2].Kubelet.ClusterDNS = []string{"10.96.0.10"} }), want: broken},
		{about: "AKS's cache needs the replicas", world: asking("169.254.10.11", "kubernetes.azure.com/cluster"), want: broken},
		{about: "GKE's kubelets cannot be read", world: all(onGKE(cloudDNS), func(w *world) {
			for _, n := range w.nodes {
				n.KubeletErr = errRefused
			}
		}), want: slices.Concat([]string{"unchecked replicas: …only the kubelets' settings can tell", "unchecked kubelets: "}, broken[1:])},
		{about: "a Service that an earlier DNS has left", seen: second},
		{about: "and that agents at the other's address forward to", seen: second, want: []string{"error replicas: Service kube-system/old"},
			world: all(agents("10.96.0.99"), func(w *world) { w.agents.Spec.Template.Spec.Containers[0].Args[1] += ",10.96.0.10" })},
		{about: "and that a node still asks", world: func(w *world) { w.nodes[0].Kubelet.ClusterDNS = []string{"10.96.0.99"} }, seen: second,
			want: []string{"error replicas: Service kube-system/old selects k8s-app=old, which no pod"}},
	})
}

func TestBudgetAndService(t *testing.T) {
	only := func(rule string) func(*world) {
		return func(w *world) { w.budgets = nil; w.addBudget("dns", rule) }
	}
	run(t, []fault{
		{about: "no budget", world: func(w *world) { w.budgets = nil },
			want: []string{"warning budget: no PodDisruptionBudget…create pdb kube-dns --selector=k8s-app=kube-dns --max-unavailable=1"}},
		{about: "a budget that selects nothing has the name", world: func(w *world) { w.budgets[0].Name, w.budgets[0].Spec.Selector = "kube-dns", nil },
			want: []string{"warning budget: …create pdb kube-dns-dns "}},
		{about: "one in another namespace", world: func(w *world) { w.addBudget("other", "maxUnavailable: 1"); w.budgets[1].Namespace = "shop" }},
		{about: "one for the whole namespace too", world: func(w *world) {
			w.addBudget("all", "maxUnavailable: 1")
			w.budgets[1].Spec.Selector, w.budgets[1].Status.ExpectedPods = &metav1.LabelSelector{}, 9
		}, want: []string{"error budget: the budgets all and dns select the same replicas…delete pdb/dns"}},
		{about: "the one that would come back is kept", world: func(w *world) {
			w.addBudget("chart", "maxUnavailable: 1")
			w.budgets[1].Annotations = map[string]string{helmRelease: "dns"}
		}, want: []string{"error budget: …keep chart…delete pdb/dns"}},
		{about: "half may go", world: only(`minAvailable: "50%"`)},
		{about: "a share that rounds up to all", world: only(`minAvailable: "51%"`), want: []string{"error budget: …lets none of 2 pods go…patch pdb/dns"}},
		{about: "all may go", world: only(`maxUnavailable: 2`), want: []string{"warning budget: …lets all 2 replicas go"}},
		{about: "the operator's lets none go", world: all(only("maxUnavailable: 0"), (*world).underOperator),
			want: []string{`error budget: …patch coredns.addons.x-k8s.io/main --type=merge -p '{"spec":{"disruptionBudget":`}},
		{about: "no right to list budgets", seen: func(c seen) { c.Budgets.Err = errRefused }, want: []string{"unchecked budget: PodDisruptionBudgets: forbidden"}},
		{about: "no TCP", world: func(w *world) { w.service.Spec.Ports = w.service.Spec.Ports[:1] },
			want: []string{`error service: …has no TCP…-p '[{"op":"add","path":"/spec/ports/-","value":{"name":"dns-tcp","protocol":"TCP","port":53,"targetPort":53}}]'`}},
		{about: "no UDP", world: func(w *world) { w.service.Spec.Ports = w.service.Spec.Ports[1:] }, want: []string{"error service: …has no UDP"}},
	})
}

func TestKubeletsAndAgents(t *testing.T) {
	asking := func(addresses ...string) func(*world) {
		return func(w *world) { w.nodes[2].Kubelet.ClusterDNS = addresses }
	}
	searching := func(w *world) { w.nodes[0].Kubelet.ClusterDomain = "Other.Test" }
	starting := func(age time.Duration) func(seen) {
		return func(c seen) { c.Agents[2].Status.Conditions, c.Agents[2].CreationTimestamp = nil, ago(age) }
	}
	twoAgents := func(w *world) { w.addAgents("n1", "n2") }
	run(t, []fault{
		{about: "a wrong address", world: asking("10.96.0.11"),
			want: []string{"error kubelets: pods on n3 ask 10.96.0.11…expose service/kube-dns --name=dns-10-96-0-11 --cluster-ip=10.96.0.11"}},
		{about: "an agent that has been removed", world: asking("169.254.20.10", "10.96.0.10"),
			want: []string{"error kubelets: pods on n3 ask 169.254.20.10…set clusterDNS to 10.96.0.10…nodes/n3/proxy/configz"}},
		{about: "AKS's address elsewhere", world: asking("169.254.10.11"), want: []string{"unchecked kubelets: …AKS's LocalDNS"}},
		{about: "GKE's address elsewhere", world: asking("169.254.169.254"), want: []string{"unchecked kubelets: …Cloud DNS for GKE"}},
		{about: "no address", world: asking(), want: []string{"error kubelets: the kubelet has no --cluster-dns on n3"}},
		{about: "a server that doctor does not know", world: asking("10.96.0.11"),
			seen: func(c seen) { c.Holders = map[netip.Addr]string{netip.MustParseAddr("10.96.0.11"): "infra/names"} },
			want: []string{"unchecked kubelets: --cluster-dns=10.96.0.11: it is Service infra/names"}},
		{about: "only kube-system could be searched", world: asking("10.96.0.11"), seen: func(c seen) { c.Narrowed = errRefused }, want: []string{"unchecked kubelets: …forbidden"}},
		{about: "refusals that differ by the node's name", world: func(w *world) {
			for _, n := range w.nodes {
				n.KubeletErr = fmt.Errorf("nodes %q is forbidden", n.Name)
			}
		}, want: []string{"unchecked kubelets: Node n1, Node n2 and Node n3: nodes is forbidden"}},
		{about: "another domain", world: searching, want: []string{`error kubelets: pods on n1 search the domain "Other.Test"…set clusterDomain to cluster.local`}},
		{about: "a second domain", world: all(searching, editing("in-addr.arpa", "other.test"))},
		{about: "a domain that is rewritten", world: all(searching, editing("errors", "rewrite name suffix other.test cluster.local"))},
		{about: "no pod on a node", world: twoAgents, want: []string{"warning agents: no agent serves n3…has made no pod there…go to the central replicas"}},
		{about: "and its pods know no other", world: all(twoAgents, asking("169.254.20.10")), want: []string{"error agents: no agent serves n3…get no answer"}},
		{about: "a Windows node", world: all(twoAgents, func(w *world) { w.nodes[2].Labels[corev1.LabelOSStable] = "windows" })},
		{about: "a Fargate node", world: all(twoAgents, func(w *world) { w.nodes[2].Labels["eks.amazonaws.com/compute-type"] = "fargate" })},
		{about: "a virtual node", world: all(twoAgents, func(w *world) { w.nodes[2].Labels["type"] = "virtual-kubelet" })},
		{about: "a taint", world: all(twoAgents, func(w *world) { w.nodes[2].Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}} }),
			want: []string{`warning agents: …does not tolerate the taint gpu…"tolerations":[{"key":"gpu","operator":"Exists"}]`}},
		{about: "a missing label", world: all(twoAgents, func(w *world) { w.agents.Spec.Template.Spec.NodeSelector = map[string]string{"dns": "on"} }),
			want: []string{"warning agents: …wants the label dns=on…kubectl label node/n3 dns=on"}},
		{about: "a label with another value", world: all(twoAgents, func(w *world) {
			w.agents.Spec.Template.Spec.NodeSelector, w.nodes[2].Labels["arch"] = map[string]string{"arch": "amd64"}, "arm64"
		}), want: []string{"warning agents: …selects other nodes…edit daemonset/local"}},
		{about: "a new node's agent is starting", world: func(w *world) { w.addAgents("n1", "n2", "n3") }, seen: starting(10 * time.Second)},
		{about: "and takes too long", world: func(w *world) { w.addAgents("n1", "n2", "n3") }, seen: starting(5 * time.Minute),
			want: []string{"warning agents: no agent serves n3…local-3: it runs, and is not ready"}},
		{about: "an agent crashes", world: func(w *world) { w.addAgents("n1", "n2", "n3") }, seen: func(c seen) { crash(c.Visits[4], "no nftables") },
			want: []string{"warning agents: no agent serves n3…local-3: cannot start (CrashLoopBackOff); its log ends: no nftables"}},
	})
}

func TestCorefile(t *testing.T) {
	restarted := func(c seen) { c.Visits[0].Status.StartTime = new(ago(time.Minute)) }
	refusedAt := func(at time.Duration) func(seen) {
		return func(c seen) {
			c.Visits[0].Log.Value = facts.Log{Reloaded: now.Add(-at), Refusal: "[ERROR] Restart failed: port in use"}
		}
	}
	const typo = `error corefile: …would refuse its Corefile…coredns/Corefile:8: unknown directive \"cahce\"…did you mean "cache"?…edit configmap/coredns`
	run(t, []fault{
		{about: "a typo", world: editing("cache", "cahce"), want: []string{typo}},
		{about: "a typo under CoreDNS", world: all(onCoreDNS, editing("cache", "cahce")), want: []string{typo}},
		{about: "as saved on Windows", world: func(w *world) {
			w.setFile("coredns", "Corefile", "\ufeff"+strings.ReplaceAll(soundCorefile, "\n", "\r\n"))
		}},
		{about: "a directive that keeldns lacks", world: editing("errors", "dnssec"), want: []string{"error corefile: …dnssec is not supported"}},
		{about: "the same under CoreDNS", world: all(onCoreDNS, editing("errors", "dnssec"))},
		{about: "a transport that keeldns lacks, under CoreDNS", world: all(onCoreDNS, editing(".:53", "grpc://.:443 {\nwhoami\n}\n.:53"))},
		{about: "a third party's plugin", world: all(onCoreDNS, editing("errors", "k8s_gateway")), want: []string{"error corefile: …unless this build of CoreDNS has such a plugin"}},
		{about: "one that is running", world: all(onCoreDNS, editing("errors", "k8s_gateway")), seen: func(c seen) { c.Visits[0].Before.Plugins = map[string]bool{"k8s_gateway": true} }},
		{about: "an old CoreDNS has taken an old option", world: all(onCoreDNS, editing("pods insecure", "resyncperiod 5m x")), seen: restarted},
		{about: "a pod with another image proves nothing", world: all(onCoreDNS, editing("cache", "cahce")),
			seen: func(c seen) { restarted(c); c.Visits[0].Container.Image = "older" }, want: []string{typo}},
		{about: "in an import", world: all(editing("errors", "import *.override"), func(w *world) { w.setFile("coredns", "a.override", "log\nlgo\n") }),
			want: []string{"error corefile: …coredns/a.override:2: "}},
		{about: "a file that is not there", world: editing("errors", "import /etc/coredns/more"), want: []string{"error corefile: …Corefile:2: …/etc/coredns/more"}},
		{about: "a file in a Secret", world: editing("192.0.2.2", "192.0.2.2 {\ntls /etc/tls/ca.pem\n}"), want: []string{"unchecked corefile: …needs /etc/tls/ca.pem, which only the pod has"}},
		{about: "and a pod has started with it", world: editing("192.0.2.2", "192.0.2.2 {\ntls /etc/tls/ca.pem\n}"), seen: restarted},
		{about: "a variable that is not set", world: editing("192.0.2.1 192.0.2.2", "{$UPSTREAM}"), want: []string{"error corefile: …Corefile:7: "}},
		{about: "one from the downward API", world: all(editing("192.0.2.1 192.0.2.2", "{$UPSTREAM}"), func(w *world) {
			w.podSpec().Containers[0].Env = []corev1.EnvVar{{Name: "UPSTREAM", ValueFrom: &corev1.EnvVarSource{}}}
		}), seen: restarted},
		{about: "the ConfigMap is gone", world: func(w *world) { delete(w.configMaps, "coredns") }, want: []string{"error corefile: …ConfigMap kube-system/coredns is missing"}},
		{about: "a reload failed", seen: refusedAt(time.Minute), want: []string{"error corefile: 1 pod of …refused the Corefile…port in use"}},
		{about: "before the last change", seen: refusedAt(90 * time.Minute)},
		{about: "keeldns needs no log", seen: func(c seen) { c.Visits[0].Metrics.Value.Refused = true }, want: []string{"error corefile: …keeldns_corefile_refused"}},
		{about: "CoreDNS's log has scrolled", world: onCoreDNS, seen: func(c seen) { c.Visits[0].Metrics.Value.FailedReloads = 1 }, want: []string{"unchecked corefile: …a reload has failed"}},
		{about: "on the last good one", seen: func(c seen) { c.Visits[0].Metrics.Value.OnLastGood = true }, want: []string{"error corefile: …last good Corefile"}},
		{about: "an option too new for this CoreDNS", world: onCoreDNS, seen: func(c seen) { crash(c.Visits[0], "plugin/cache: Wrong argument count") },
			want: []string{"warning replicas: ", "error corefile: …plugin/cache: Wrong argument count"}},
		{about: "an agent's template", world: func(w *world) {
			w.addAgents("n1", "n2", "n3")
			w.setFile("local", "Corefile.base", "__PILLAR__DNS__DOMAIN__:53 {\n}\n")
		}, want: []string{"error corefile: …has not been filled in…edit configmap/local"}},
		{about: "the operator's resource has the Corefile", world: all((*world).underOperator, editing("cache", "cahce")), seen: func(c seen) {
			c.Resources = map[string]facts.Try[*v1alpha1.CoreDNS]{"main": {Value: parsed[v1alpha1.CoreDNS]("spec: {corefile: x}")}}
		}, want: []string{"error corefile: …edit coredns.addons.x-k8s.io/main"}},
		{about: "the operator holds a Corefile back", world: (*world).underOperator, seen: func(c seen) {
			c.Resources = map[string]facts.Try[*v1alpha1.CoreDNS]{"main": {Value: parsed[v1alpha1.CoreDNS](`status: {conditions: [{type: Stalled, status: "True", reason: InvalidCorefile, message: line 3}]}`)}}
		}, want: []string{"warning operator: …InvalidCorefile…line 3…edit configmap/coredns"}},
	})
}

func TestLoopAndUpstreams(t *testing.T) {
	to := func(upstream string) func(*world) { return editing("192.0.2.1 192.0.2.2", upstream) }
	run(t, []fault{
		{about: "its own Service", world: to("10.96.0.10"), want: []string{"error loop: …forwards outside names back to itself, through 10.96.0.10:53…Corefile:7"}},
		{about: "its own loopback", world: to("dns://127.0.0.53:53"), want: []string{"error loop: …through 127.0.0.53:53"}},
		{about: "another port", world: to("127.0.0.1:5353")},
		{about: "after a rewrite", world: editing(".:53", "old.test {\nrewrite name suffix old.test new.test\nforward . 127.0.0.1\n}\n.:53")},
		{about: "the node's resolvers", world: to("/etc/resolv.conf")},
		{about: "the cluster's, by dnsPolicy", world: all(to("/etc/resolv.conf"), func(w *world) { w.podSpec().DNSPolicy = corev1.DNSClusterFirst }),
			want: []string{`error loop: …its dnsPolicy…{"dnsPolicy":"Default"}`}},
		{about: "an agent serves the address that it forwards to", world: func(w *world) {
			w.addAgents("n1", "n2", "n3")
			w.agents.Spec.Template.Spec.Containers[0].Args[1] += ",10.96.0.10"
		}, want: []string{"error loop: DaemonSet kube-system/local…through 10.96.0.10:53"}},
		{about: "keeldns found one", seen: func(c seen) {
			c.Visits[0].Metrics.Value.Looping = map[string]bool{"192.0.2.1:53": true}
			failQuestions(c.Visits[0], "SERVFAIL")
		}, want: []string{"error loop: …keeldns has taken 192.0.2.1:53 out"}},
		{about: "CoreDNS died of one", world: all(onCoreDNS, to("/etc/resolv.conf")), seen: func(c seen) { crash(c.Visits[0], "[FATAL] plugin/loop: Loop (a -> b) detected") },
			want: []string{"warning replicas: ", "error loop: …Loop (a -> b) detected…--resolv-conf"}},
		{about: "a question came back at another replica", seen: func(c seen) { failQuestions(c.Visits[0], "REFUSED"); c.Visits[1].Metrics.Value.Traces["."]++ },
			want: []string{"error loop: …a question for outside names came back"}},
		{about: "somebody else's traces", seen: func(c seen) { c.Visits[1].Metrics.Value.Traces["."]++ }},
		{about: "one of two is down", seen: func(c seen) { c.Visits[1].Metrics.Value.Down = map[string]bool{"192.0.2.2:53": true} },
			want: []string{"warning upstreams: the upstream 192.0.2.2:53 does not answer 1 pod…others still do…dns-2 on n2"}},
		{about: "CoreDNS's checks fail, and so do questions", world: onCoreDNS, seen: func(c seen) {
			c.Visits[0].Failing = []string{"192.0.2.1:53"}
			failQuestions(c.Visits[0], facts.NoReply)
		}, want: []string{"error upstreams: the upstream 192.0.2.1:53 does not answer"}},
		{about: "a stub domain's only one is down, and outside names fail for another cause",
			world: all(to("/etc/resolv.conf"), editing("loop\n}", "loop\n}\ncorp.test {\nforward . 192.0.2.9\n}")), seen: func(c seen) {
				c.Visits[0].Metrics.Value.Down, c.Visits[0].Probes.Value[1].Asked = map[string]bool{"192.0.2.9:53": true}, 0
				failQuestions(c.Visits[0], "REFUSED")
			}, want: []string{"error upstreams: the upstream 192.0.2.9:53 does not answer", "error upstreams: …fails on outside names"}},
		{about: "an upstream lives and refuses", seen: func(c seen) { failQuestions(c.Visits[0], "REFUSED") },
			want: []string{"error upstreams: …fails on outside names…dns-1: REFUSED to 1 of 1 question"}},
		{about: "one question of many is lost", seen: func(c seen) { c.Visits[0].Probes.Value[0].Failures = []string{facts.NoReply} }},
		{about: "a question is withheld", seen: func(c seen) { c.Visits[0].Probes.Value[0].Withheld = errors.New("unsafe") },
			want: []string{"unchecked loop: …not asked for outside names: unsafe", "unchecked upstreams: "}},
		{about: "no tunnel", seen: func(c seen) {
			for _, v := range c.Visits {
				err := fmt.Errorf("reaching pod %s: %w", survey.Name(v), errRefused)
				*v = facts.Visit{Pod: v.Pod}
				v.Metrics.Err, v.Answers.Err, v.Probes.Err = err, err, err
			}
		}, want: []string{"unchecked loop: Pod kube-system/dns-1 and Pod kube-system/dns-2: reaching pod: forbidden", "unchecked upstreams: ", "unchecked answers: "}},
	})
}

func TestAnswersAndMemory(t *testing.T) {
	allForget := func(answer int) func(seen) {
		return func(c seen) { forget(c.Visits[0], answer); forget(c.Visits[1], answer) }
	}
	narrow := editing("pods insecure", "namespaces default")
	large := func(c seen) { c.ServiceCount.Value, c.PodCount.Value = 10_000, 150_000 }
	killed := func(since time.Duration) func(seen) {
		return func(c seen) {
			c.Replicas[0].Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "OOMKilled", FinishedAt: ago(since)}
		}
	}
	run(t, []fault{
		{about: "one has missed a Service", seen: func(c seen) { forget(c.Visits[1], 0); c.Visits[1].Log.Value.Watch = "cannot list" },
			want: []string{"error answers: dns-2 is not in step…new.shop.svc.cluster.local.: NXDOMAIN, where the API has 10.96.1.0…cannot list…delete pod/dns-2"}},
		{about: "all have", seen: allForget(0), want: []string{"error answers: dns-1 and dns-2 are not in step"}},
		{about: "hosts makes no name vanish", world: editing("errors", "hosts"), seen: allForget(0), want: []string{"error answers: "}},
		{about: "the Corefile hides an older one", world: narrow, seen: allForget(1)},
		{about: "or may hide the latest", world: narrow, seen: allForget(0), want: []string{"unchecked answers: …the Corefile may mean that"}},
		{about: "but another replica has it", world: narrow, seen: func(c seen) { forget(c.Visits[0], 1) }, want: []string{"error answers: dns-1 is"}},
		{about: "no reply", seen: func(c seen) {
			c.Visits[0].Answers.Value[0] = facts.Answer{Name: c.Names.Value[0], Rcode: facts.NoReply}
		}, want: []string{"error answers: …no reply"}},
		{about: "a quiet cluster", seen: func(c seen) { c.Visits[0].Metrics.Value.ViewAge = 80 }},
		{about: "an old view", seen: func(c seen) { c.Visits[0].Metrics.Value.ViewAge = 600 }, want: []string{"error answers: …is 10m0s old"}},
		{about: "keeldns in a large cluster", seen: large},
		{about: "CoreDNS in a large cluster", world: onCoreDNS, seen: large,
			want: []string{"warning memory: …170 MiB, is too low…needs about 214 MiB…set resources deployment/coredns -c coredns --limits=memory=448Mi"}},
		{about: "verified pods, under the operator", world: all((*world).underOperator, editing("insecure", "verified")), seen: large,
			want: []string{`warning memory: …needs about 249 MiB…-p '{"spec":{"resources":{"limits":{"memory":"512Mi"}}}}'`}},
		{about: "no limit", world: all(onCoreDNS, func(w *world) { w.podSpec().Containers[0].Resources.Limits = nil }), seen: large},
		{about: "nearly full", seen: func(c seen) { c.Visits[0].Before.Memory = 160 * mib }, want: []string{"warning memory: …dns-1 holds 160 MiB"}},
		{about: "killed", seen: killed(time.Hour), want: []string{"error memory: …dns-1 was killed for lack of memory at 2026-01-02T11:00:00Z"}},
		{about: "long ago", seen: killed(48 * time.Hour)},
		{about: "under an earlier limit", seen: func(c seen) {
			killed(time.Hour)(c)
			c.Replicas[0].Container.Resources.Limits[corev1.ResourceMemory] = resource.MustParse("64Mi")
		}},
		{about: "no right to count pods", seen: func(c seen) { c.PodCount.Err = errRefused }, want: []string{"unchecked memory: Pods: forbidden"}},
	})
}

func TestPrint(t *testing.T) {
	w := newWorld()
	w.budgets = nil
	w.edit("errors", "\"\x1b[2J\"")
	for i := range 1000 {
		w.nodes = append(w.nodes, &survey.Node{Name: fmt.Sprint("m", i), KubeletErr: errRefused})
	}
	report := Judge(w.seen(t), Options{Skip: []Check{Memory}, KubectlFlags: []string{"--context=my cluster"}})
	report.Cluster = "https://api.test"
	const want = `DNS of https://api.test: keeldns 1

ok         replicas: 2 ready
ok         spread: 2 replicas on 2 nodes
warning    budget: no PodDisruptionBudget selects 2 replicas of Service kube-system/kube-dns, so drains can evict them all at once
           fix: add one
             kubectl '--context=my cluster' -n kube-system create pdb kube-dns --selector=k8s-app=kube-dns --max-unavailable=1
ok         service: port 53 has UDP and TCP in kube-dns
unchecked  kubelets: Node m0, Node m1, Node m2 and 997 more: forbidden
ok         agents: none are installed
error      corefile: the next pod of Deployment kube-system/coredns would refuse its Corefile
           | coredns/Corefile:2: unknown directive "\x1b[2J", in: "\x1b[2J"
…
ok         upstreams: replies came from 192.0.2.1:53 and 192.0.2.2:53
ok         answers: 2 replicas asked for the 2 Services that changed last
skipped    memory
ok         operator: none is in charge

Found 1 error and 1 warning. 1 check could not be made in full.
`
	if got := printed(report); !resembles(got, want) || strings.Contains(got, "\x1b") {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

// FuzzQuote has a shell read each word back, after it has been through a terminal's escaping.
func FuzzQuote(f *testing.F) {
	for _, word := range []string{"plain", "", "a b", "it's", "$(exit 1)", "`x`", "~", "=x", "*", "!1", "a\nb", "\x1b[2J'\\", "\xff", "\u202e", "é", "a\tb", "#", "{a,b}"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		word = strings.ReplaceAll(word, "\x00", "") // No argument can hold it.
		var line strings.Builder
		terminal.Printer{Out: &line}.Linef("printf '<%%s>' %s", quote(word))
		if out, err := exec.Command("bash", "-c", line.String()).Output(); string(out) != "<"+word+">" {
			t.Errorf("%s gave %q (%v), want %q", &line, out, err, word)
		}
	})
}

func TestWhatAPodSaysOfItselfStaysText(t *testing.T) {
	const text = "\u009b2J"
	c := newWorld().seen(t)
	c.Visits[0].Before.Version, c.Visits[0].Metrics.Value.Replies[text] = text, 1
	c.Visits[1].Metrics.Value.Replies = nil
	if got := asJSON(Judge(c, Options{})); strings.Contains(got, text) || strings.Count(got, "2J") != 2 {
		t.Errorf("got %q", got)
	}
}
