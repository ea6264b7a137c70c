package rke

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/internal/yamlfile"
)

func read(text string) (*Cluster, error) {
	documents, err := yamlfile.Parse("f", text)
	if len(documents) == 0 {
		return nil, err
	}
	return Read(documents[0])
}

// defaults is the resource for a file that says nothing of DNS, without its patch.
const defaults = `
dnsIP: 10.43.0.10
dnsDomain: cluster.local
autoscale: {linear: {coresPerReplica: 128, nodesPerReplica: 4, min: 1, preventSinglePointFailure: true}}
tolerations: [{operator: Exists, effect: NoExecute}, {operator: Exists, effect: NoSchedule}]`

var files = map[string]struct {
	text string
	// changes are the fields that differ from the defaults.
	changes, kubelet, autoscaler string
	warnings                     []string
}{
	"no dns block": {text: "nodes: []\ndns: null"},
	"every field": {
		text: `
services:
  kube-api: {service_cluster_ip_range: "fd00::/112, 172.31.0.0/16"}
  kubelet: {cluster_dns_server: 172.31.0.53, cluster_domain: Site.Example., fail_swap_on: false}
dns:
  provider: kube-dns
  upstreamnameservers: [192.0.2.1, "192.0.2.2:5353"]
  reversecidrs: [10.42.0.0/16]
  stubdomains: {corp.example: [192.0.2.3]}
  node_selector: {dns: true}
  tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]
  update_strategy: {strategy: RollingUpdate, rollingUpdate: {maxUnavailable: 20%, maxSurge: 1}}
  linear_autoscaler_params: {cores_per_replica: 0.34, nodes_per_replica: 4, min: 2, max: 3}
  options: {kube_dns_priority_class_name: high, kube_dns_autoscaler_priority_class_name: higher}
  nodelocal:
    ip_address: 169.254.20.11
    node_selector: {cache: "yes"}
    update_strategy: {strategy: OnDelete}
    node_local_dns_priority_class_name: highest`,
		changes: `
dnsIP: 172.31.0.53
dnsDomain: site.example
upstreams: [192.0.2.1, "192.0.2.2:5353"]
reverseCIDRs: [10.42.0.0/16]
stubDomains: {corp.example: [192.0.2.3]}
nodeSelector: {dns: "true"}
tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 30}]
updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 20%, maxSurge: 1}}
autoscale: {linear: {coresPerReplica: 0.34, nodesPerReplica: 4, min: 2, max: 3}}
priorityClassName: high
nodeLocal: {address: 169.254.20.11, nodeSelector: {cache: "yes"}, updateStrategy: {type: OnDelete}, priorityClassName: highest}`,
		kubelet: "169.254.20.11", autoscaler: "higher",
		warnings: []string{"f:17: dns.nodelocal.node_selector: pods on other nodes will have no DNS, unless their kubelets keep --cluster-dns=172.31.0.53"},
	},
	"exported by Rancher": {
		text: `
rancher_kubernetes_engine_config:
  dns:
    linear_autoscaler_params: {}
    nodelocal: {ip_address: '', node_selector: null, update_strategy: {rolling_update: {}}}
    update_strategy: {rolling_update: {max_surge: 2}}`,
		changes: "updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}",
	},
	"IPVS": {
		text:    "services: {kubeproxy: {extra_args: {proxy-mode: ipvs}}}\ndns: {nodelocal: {ip_address: 169.254.20.10}, options: {nodelocal_priority_class_name: p}}",
		changes: "nodeLocal: {address: 169.254.20.10, serveDNSIP: false, priorityClassName: p}", kubelet: "169.254.20.10",
	},
	"kubelet's own flags": {
		text:     "services: {kubelet: {extra_args: {cluster-dns: 192.0.2.9, cluster-domain: k.example}}}",
		changes:  "dnsDomain: k.example",
		warnings: []string{"f:1: services.kubelet.extra_args.cluster-dns: pods ask 192.0.2.9, and this DNS is at 10.43.0.10"},
	},
	"what RKE passes over": {
		text:    "dns:\n provider: CoreDNS\n stubdomains: {a: [192.0.2.1]}\n options: {kube_dns_priority_class_name: p}\n nodelocal: {node_selector: {a: b}}",
		changes: "stubDomains: {a: [192.0.2.1]}",
		warnings: []string{
			"f:4: dns.options.kube_dns_priority_class_name: this has no effect with provider coredns",
			"f:3: dns.stubdomains: RKE ignores this with provider coredns, but keeldns forwards these domains",
			"f:5: dns.nodelocal.node_selector: this has no effect without nodelocal.ip_address",
		},
	},
	"no provider": {
		text:    "dns: {provider: none, upstreamnameservers: [192.0.2.1], nodelocal: {ip_address: 169.254.20.10}}",
		changes: "{autoscale: null, tolerations: null, nodeLocal: {address: 169.254.20.10}}", kubelet: "169.254.20.10",
		warnings: []string{"f:1: dns.upstreamnameservers: this has no effect with provider none"},
	},
}

func TestRead(t *testing.T) {
	for name, c := range files {
		t.Run(name, func(t *testing.T) {
			cluster, err := read(c.text)
			if err != nil {
				t.Fatal(err)
			}
			if patches := len(cluster.Spec.Patches); cluster.NoProvider != (patches == 0) {
				t.Errorf("%d patches, with NoProvider %t", patches, cluster.NoProvider)
			}
			cluster.Spec.Patches = nil
			spec, _ := yaml.Marshal(cluster.Spec)
			want := fields(t, defaults)
			for key, value := range fields(t, c.changes) {
				if want[key] = value; value == nil {
					delete(want, key)
				}
			}
			if diff := cmp.Diff(want, fields(t, string(spec))) + cmp.Diff(c.warnings, cluster.Warnings); diff != "" {
				t.Error(diff)
			}
			if c.kubelet == "" {
				c.kubelet = cluster.Spec.DNSIP
			}
			if cluster.KubeletDNS.String() != c.kubelet || cluster.AutoscalerPriorityClass != c.autoscaler {
				t.Errorf("the kubelets get %s and the autoscaler %q, want %s and %q", cluster.KubeletDNS, cluster.AutoscalerPriorityClass, c.kubelet, c.autoscaler)
			}
		})
	}
}

func fields(t *testing.T, text string) (all map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestMistakes(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"misspelt block":    {"nodes: []\nDNS: {}", "f:2: DNS: unknown field; did you mean dns?"},
		"misspelt field":    {"dns: {upstream_nameservers: []}", "dns.upstream_nameservers: unknown field; did you mean upstreamnameservers?"},
		"misspelt option":   {"dns: {options: {coredns_priority_class: p}}", "dns.options.coredns_priority_class: unknown field"},
		"misspelt setting":  {"services: {kubelet: {cluster-dns-server: 10.43.0.9}}", "did you mean cluster_dns_server?"},
		"provider":          {"dns: {provider: kubedns}", `dns.provider: "kubedns" is no provider; did you mean kube-dns?`},
		"upstream":          {"dns:\n upstreamnameservers:\n - 192.0.2.1\n - dns.example", `f:4: dns.upstreamnameservers[1]: "dns.example" is neither IP nor IP:PORT`},
		"reverse range":     {"dns: {reversecidrs: [10.42.0.0]}", `dns.reversecidrs[0]: "10.42.0.0" is not a range`},
		"node address":      {"dns: {nodelocal: {ip_address: 169.254.20}}", `dns.nodelocal.ip_address: "169.254.20" is not an IP address`},
		"outside the range": {"services:\n kube-api: {service_cluster_ip_range: 10.96.0.0/12}", "services.kubelet.cluster_dns_server: 10.43.0.10 is outside"},
		"service range":     {"services: {kube_api: {service_cluster_ip_range: all}}", `services.kube_api.service_cluster_ip_range: "all" is not a range`},
		"domain":            {"services: {kubelet: {cluster_domain: a b}}", `cluster_domain: "a b" is not a domain name`},
		"no divisor":        {"dns: {linear_autoscaler_params: {min: 3}}", "give cores_per_replica or nodes_per_replica"},
		"strategy":          {"dns: {update_strategy: {strategy: OnDelete}}", `"OnDelete" is no strategy here; use one of RollingUpdate, Recreate`},
		"limits unused":     {"dns: {update_strategy: {strategy: Recreate, rollingUpdate: {maxSurge: 1}}}", "strategy Recreate takes no rollingUpdate"},
		"both spellings":    {"dns: {update_strategy: {rollingUpdate: {maxSurge: 1}, rolling_update: {max_surge: 2}}}", "not both"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := read(c.text); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range files {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if cluster, err := read(text); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("%q names no place", err)
		} else if cluster != nil && !cluster.KubeletDNS.IsValid() {
			t.Error("the kubelets get no address")
		}
	})
}
