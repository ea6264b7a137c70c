//go:build e2e

package helm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/check"
)

func TestValues(t *testing.T) {
	platform := string(read(t, "../../test/inputs/platform-values.yaml"))
	const platformWants = `
		Service/kube-dns {.spec.type} {.spec.clusterIP} {.spec.loadBalancerIP} {.spec.ports[*].name} => LoadBalancer 172.31.0.10 203.0.113.5 udp-53 tcp-53
		Deployment/dns-kube-dns {.spec.selector.matchLabels} => {"app.kubernetes.io/instance":"dns","app.kubernetes.io/name":"kube-dns","k8s-app":"coredns"}
		ClusterRoleBinding/dns-kube-dns {.subjects[0].name} => dns-kube-dns`
	for name, c := range map[string]struct{ values, want string }{
		"defaults": {"", `
			Deployment/dns-coredns {.spec.replicas} {.spec.strategy.rollingUpdate} => 2 {"maxSurge":"25%","maxUnavailable":0}
			Deployment/dns-coredns {MAIN.args[*]} => -conf /etc/coredns/Corefile -state-dir /dev/shm/keeldns -lameduck 9s
			Deployment/dns-coredns {MAIN.lifecycle.preStop.exec.command[*]} => /keeldns hook handover -service=dns-coredns -timeout=60s
			PodDisruptionBudget/dns-coredns {.spec.maxUnavailable} => 1
			Job/dns-coredns-trial {.spec.template.metadata.labels} => {"app.kubernetes.io/name":"keeldns-hook"}
			Pod/dns-coredns-test {.spec.containers[0].args[*]} => lookup -timeout=30s -also=kubernetes.default.svc -server=$(DNS_COREDNS_SERVICE_HOST) -port=53 kubernetes.default.svc.cluster.local
			DaemonSet/node-local-dns => absent
			Deployment/coredns-operator => absent`},
		"the platform's":            {platform, platformWants},
		"the platform's on Windows": {"\ufeff" + strings.ReplaceAll(platform, "\n", "\r\n"), platformWants},
		"a name within the release's": {"nameOverride: dns", `
			Deployment/dns {.kind} => Deployment`},
		"names and selectors of the user's": {`
fullnameOverride: all
k8sAppLabelOverride: kube-dns
deployment: {name: servers, selector: {matchLabels: {role: dns}}}
service: {name: front, selector: {role: dns}}
podLabels: {role: dns, team: a}
clusterRole: {nameOverride: reader}`, `
			Deployment/servers {.spec.selector.matchLabels} {.spec.template.metadata.labels.k8s-app} {POD.volumes[0].configMap.name} => {"role":"dns"} kube-dns all
			Service/front {.spec.selector} => {"role":"dns"}
			ClusterRoleBinding/reader {.roleRef.name} => reader
			Job/all-trial {.spec.template.metadata.labels} => {"app.kubernetes.io/name":"keeldns-hook","team":"a"}`},
		"not the cluster's DNS": {`
isClusterService: false
servers:
- {zones: [{zone: example.org, use_tcp: false}], port: 5353, servicePort: 53, nodePort: 30053, plugins: [{name: whoami}, {name: cache, parameters: 1000000}]}
- {zones: [{scheme: "tls://"}], port: "853", plugins: [{name: prometheus, parameters: ":9000"}]}
extraConfig: {import: {parameters: /opt/*.conf}}
verify: {names: [a.example.org]}`, `
			ConfigMap/dns-coredns {.data.Corefile} => import /opt/*.conf example.org:5353 { whoami cache 1000000 } tls://.:853 { prometheus :9000 }
			Service/dns-coredns {range .spec.ports[*]}{.name}:{.port}:{.nodePort} {end} => udp-5353:53:30053 tcp-853:853:
			Deployment/dns-coredns {MAIN.ports[*].name} {POD.dnsPolicy}{POD.priorityClassName}{.metadata.labels.k8s-app} => udp-5353 tcp-853 tcp-9000
			Job/dns-coredns-verify {MAIN.args[-3:]} => -port=53 -only=udp a.example.org`},
		"another domain": {"servers: [{plugins: [{name: kubernetes, parameters: in-addr.arpa 10.0.0.0/8 k8s.example.}]}]", `
			Job/dns-coredns-verify {MAIN.args[-1]} => kubernetes.default.svc.k8s.example`},
		"a domain that only the block names": {"servers: [{zones: [{zone: cluster.local}], plugins: [{name: kubernetes}]}]", `
			Job/dns-coredns-verify {MAIN.args[-1]} => kubernetes.default.svc`},
		"hooks are never ready, whatever their labels": {"verify: {podLabels: {k8s-app: kube-dns}}", `
			Job/dns-coredns-trial {.spec.template.metadata.labels.k8s-app} {POD.readinessGates[0].conditionType} => kube-dns keeldns/serves
			Pod/dns-coredns-test {.metadata.labels.k8s-app} {.spec.readinessGates[0].conditionType} => kube-dns keeldns/serves`},
		"an autoscaler's one replica is not stopped first": {"{hpa: {enabled: true, minReplicas: 1}, rollingUpdate: {maxUnavailable: 1}}", `
			Deployment/dns-coredns {.spec.strategy.rollingUpdate.maxUnavailable} => 0`},
		"a view without the API server": {"servers: [{plugins: [{name: kubernetes, parameters: cluster.local, configBlock: namespaces shop}]}]", `
			Job/dns-coredns-verify {MAIN.args[-1]} => -rollout=deployment/dns-coredns
			Pod/dns-coredns-test => absent`},
		"one replica is not stopped first": {"{replicaCount: 1, rollingUpdate: {maxUnavailable: 1}}", `
			Deployment/dns-coredns {.spec.strategy.rollingUpdate.maxUnavailable} => 0`},
		"a host port leaves no room to surge": {"servers: [{hostPort: 53}]", `
			Deployment/dns-coredns {.spec.strategy.rollingUpdate.maxUnavailable} {MAIN.ports[*].hostPort} => 1 53 53`},
		"templates in required anti-affinity": {`
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
    - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {k8s-app: '{{ template "coredns.k8sapplabel" . }}'}}}`, `
			Deployment/dns-coredns {.spec.strategy.rollingUpdate.maxUnavailable} {POD.affinity..k8s-app} => 1 coredns
			Job/dns-coredns-trial {POD.affinity} =>`},
		"a budget of the user's": {"podDisruptionBudget: {minAvailable: 50%}", `
			PodDisruptionBudget/dns-coredns {.spec.minAvailable}{.spec.maxUnavailable} => 50%`},
		"no budget": {"podDisruptionBudget: {enabled: false}", `
			PodDisruptionBudget/dns-coredns => absent`},
		"an account that is there": {"serviceAccount: {name: mine}", `
			ServiceAccount/mine => absent
			ClusterRoleBinding/dns-coredns {.subjects[0].name} => mine`},
		"no rights are made": {"rbac: {create: false}", `
			Deployment/dns-coredns {POD.serviceAccountName} => default
			ClusterRole/dns-coredns-trial => absent
			Role/dns-coredns-verify => absent
			Job/dns-coredns-trial {POD.serviceAccountName} => default`},
		"files, variables and sidecars reach the trial": {`
zoneFiles: [{filename: example.db, domain: example.org, contents: "@ A 192.0.2.1"}]
env: [{name: A, value: b}]
extraSecrets: [{name: tls, mountPath: /etc/tls}]
extraVolumes: [{name: more, emptyDir: {}}]
extraVolumeMounts: [{name: more, mountPath: /more}]
initContainers: [{name: first, image: a}]
extraContainers: [{name: proxy, image: b}]`, `
			ConfigMap/dns-coredns-trial {.data.example\.db} => @ A 192.0.2.1
			Deployment/dns-coredns {POD.volumes[*].name} {POD.securityContext.fsGroup} {POD.containers[*].name} => config-volume tls more 65532 coredns proxy
			Job/dns-coredns-trial {MAIN.volumeMounts[*].mountPath} {MAIN.env[1].name} {POD.initContainers[*].name} {POD.initContainers[*].restartPolicy} => /etc/coredns /etc/tls /more A first proxy Always`},
		"a ConfigMap that is there": {"deployment: {skipConfig: true}", `
			ConfigMap/dns-coredns => absent
			Job/dns-coredns-trial {POD.volumes[0].configMap.name} => dns-coredns`},
		"root, and the kernel cache": {"{securityContext: {runAsUser: 0}, kernelCache: true}", `
			Deployment/dns-coredns {MAIN.securityContext.runAsNonRoot} {MAIN.securityContext.capabilities.add[*]} => NET_BIND_SERVICE BPF NET_ADMIN`},
		"hpa": {"hpa: {enabled: true, maxReplicas: 9}", `
			Deployment/dns-coredns {.spec.replicas} =>
			HorizontalPodAutoscaler/dns-coredns {.spec.scaleTargetRef.name} {.spec.maxReplicas} => dns-coredns 9`},
		"an autoscaler for somebody else's Deployment": {"{autoscaler: {enabled: true, max: 7}, deployment: {enabled: false, name: coredns}}", `
			Deployment/coredns => absent
			Deployment/dns-coredns-autoscaler {MAIN.command[3]} => --target=Deployment/coredns
			ConfigMap/dns-coredns-autoscaler {.data.linear} => {"coresPerReplica":256,"includeUnschedulableNodes":false,"max":7,"min":0,"nodesPerReplica":16,"preventSinglePointFailure":true}`},
		"monitoring": {`
prometheus: {monitor: {enabled: true, interval: 10s}, rules: {enabled: true, namespace: watch}, dashboard: {enabled: true}}
nodeLocal: {enabled: true, serveClusterIP: false}`, `
			Service/dns-coredns-metrics {.spec.ports[0].targetPort} => 9153
			ServiceMonitor/dns-coredns {.spec.endpoints} => [{"interval":"10s","port":"metrics"}]
			ServiceMonitor/dns-coredns-node-local {.spec.endpoints[*].port} => metrics agent-metrics
			PrometheusRule/dns-coredns {.metadata.namespace} {.spec.groups[0].name} => watch keeldns.service
			ConfigMap/dns-coredns-dashboard {.metadata.labels.grafana_dashboard} => 1`},
		"beside kubeadm": {"besideKubeadm: true", `
			Service/kube-dns => absent
			Deployment/dns-coredns {.metadata.labels.k8s-app} {.spec.template.metadata.labels.k8s-app} => coredns kube-dns`},
		"a resource for the operator": {"{deployment: {enabled: false}, operator: {resource: {enabled: true, spec: {replicas: 3}}}}", `
			CoreDNS/cluster {.spec} => {"image":"registry.example/keeldns:1","replicas":3}
			Job/dns-coredns-verify {MAIN.args[-2:]} => -rollout=coredns/cluster kubernetes.default.svc`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			render(t, "keeldns", c.values).expect(t, c.want)
		})
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ values, want string }{
		"a misspelt key":                  {"replicacount: 3", "replicacount"},
		"a misspelt key in a plugin":      {"servers: [{plugins: [{name: log, configblock: class error}]}]", "configblock"},
		"a range for an address":          {"service: {clusterIP: 10.96.0.10/12}", "clusterIP"},
		"no servers":                      {"servers: []", "servers is empty"},
		"a PodSecurityPolicy":             {"rbac: {pspEnable: true}", "rbac.pspEnable is not supported"},
		"two autoscalers":                 {"{hpa: {enabled: true}, autoscaler: {enabled: true}}", "choose one"},
		"no resolver":                     {"deployment: {dnsPolicy: None}", "needs deployment.dnsConfig"},
		"a second Corefile":               {"zoneFiles: [{filename: Corefile, contents: x}]", "already a file named Corefile"},
		"an unknown cluster IP":           {"nodeLocal: {enabled: true}", "nodeLocal.serveClusterIP needs service.clusterIP"},
		"two addresses of a family":       {"nodeLocal: {enabled: true, serveClusterIP: false, addresses: [169.254.0.1, 169.254.0.2]}", "169.254.0.2 is the second"},
		"kubeadm's name":                  {"{besideKubeadm: true, fullnameOverride: coredns}", "the name coredns is kubeadm's"},
		"kubeadm's Service":               {"{besideKubeadm: true, service: {loadBalancerIP: 192.0.2.1}}", "service.loadBalancerIP has no effect"},
		"another port than kubeadm's":     {"{besideKubeadm: true, servers: [{port: 1053, servicePort: 53}]}", "needs a server on port 53"},
		"a stub server's address":         {"nodeLocal: {stubDomains: {consul: [10.0.0.256]}}", "stubDomains"},
		"names that nobody could ask":     {"{verify: {names: [a.example]}, service: {clusterIP: None}}", "verify.names needs"},
		"a value that the operator lacks": {"{kernelCache: true, deployment: {enabled: false}, operator: {resource: {enabled: true}}}", "kernelCache is for the chart's own"},
		"two sets of replicas":            {"operator: {resource: {enabled: true}}", "set deployment.enabled to false"},
		"a resource before its CRD":       {"{deployment: {enabled: false}, operator: {enabled: true, resource: {enabled: true}}}", "helm needs the CRD"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if out, err := template("keeldns", c.values, withImage); err == nil || !strings.Contains(out, c.want) {
				t.Errorf("got %v, want a failure with %q:\n%.600s", err, c.want, out)
			}
		})
	}
	for _, values := range []string{"", "image: {repository: coredns/coredns}"} {
		if out, err := template("keeldns", values); err == nil || !strings.Contains(out, "make image IMAGE=") {
			t.Errorf("with %q it does not say how to build the image:\n%.600s", values, out)
		}
	}
}

// With --reuse-values, helm renders the templates as if the last release's defaults were values.yaml.
func TestReusedDefaults(t *testing.T) {
	chart := t.TempDir()
	if err := os.CopyFS(chart, os.DirFS("keeldns")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(chart, "values.yaml"), read(t, "testdata/reused-values.yaml"), 0o600); err != nil {
		t.Fatal(err)
	}
	render(t, chart, "{nodeLocal: {enabled: true}, service: {clusterIP: 10.96.0.10}, hpa: {enabled: false}}").expect(t, `
		Deployment/dns-coredns {.spec.replicas} {.spec.strategy.rollingUpdate.maxUnavailable} {POD.serviceAccountName} {POD.dnsPolicy} => 1 0 default Default
		Deployment/dns-coredns {MAIN.args[-1]} {MAIN.lifecycle.preStop.exec.command[-1]} {POD.terminationGracePeriodSeconds} => 15s -timeout=14s 30
		DaemonSet/node-local-dns {MAIN.args[1]} => -localip=169.254.20.10,10.96.0.10
		Job/dns-coredns-trial {.kind} => Job`)
}

func TestDefaultCorefileIsClean(t *testing.T) {
	corefile := field(t, render(t, "keeldns", "")["ConfigMap/dns-coredns"], "{.data.Corefile}")
	if result := check.Stream("Corefile", strings.NewReader(corefile), check.Options{Port: 53, Strict: true}); !result.OK {
		t.Error(result)
	}
}
