package survey

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/internal/kube"
)

// service, workload and pod each give a resource's plural, and an object in YAML.
func service(namespace, name, own, selector, port string) string {
	return fmt.Sprintf("services {metadata: {namespace: %s, name: %s, labels: {%s}}, spec: {selector: {%s}, ports: [{%s}]}}", namespace, name, own, selector, port)
}

func workload(plural, namespace, name, own, pods, container string) string {
	return fmt.Sprintf("%s {metadata: {namespace: %s, name: %s, labels: {%s}}, spec: {selector: {matchLabels: {%s}}, template: {metadata: {labels: {%[5]s}}, spec: {containers: [{%s}]}}}}",
		plural, namespace, name, own, pods, container)
}

func pod(namespace, name, own, ownerKind, owner, container, phase string) string {
	return fmt.Sprintf("pods {metadata: {namespace: %s, name: %s, labels: {pod-template-hash: h, %s}, ownerReferences: [{controller: true, kind: %s, name: %s}]}, spec: {containers: [{%s}]}, status: {phase: %s}}",
		namespace, name, own, ownerKind, owner, container, phase)
}

// lister serves lists by namespace and label, and nothing else.
func lister(t *testing.T, objects []string, onlyKubeSystem bool) *kube.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, namespace, _ := strings.Cut(path.Dir(r.URL.Path), "/namespaces/")
		if onlyKubeSystem && namespace != metav1.NamespaceSystem {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		selector, err := labels.Parse(r.FormValue("labelSelector"))
		var items []string
		for _, line := range objects {
			plural, text, _ := strings.Cut(line, " ")
			var meta metav1.PartialObjectMetadata
			item, jsonErr := yaml.YAMLToJSON([]byte(text))
			if err = errors.Join(err, jsonErr, yaml.Unmarshal(item, &meta)); err != nil {
				t.Error(err)
				return
			}
			if plural == path.Base(r.URL.Path) && (namespace == "" || namespace == meta.Namespace) && selector.Matches(labels.Set(meta.Labels)) {
				items = append(items, string(item))
			}
		}
		fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
	}))
	t.Cleanup(server.Close)
	client, err := kube.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func describe(dns *DNS) string {
	var parts []string
	for _, s := range dns.Services {
		parts = append(parts, Name(s))
	}
	for _, w := range dns.Workloads {
		parts = append(parts, fmt.Sprintf("%s %s has %d", w.Server, w.Name, len(w.Pods)))
	}
	for _, p := range dns.Replicas {
		parts = append(parts, fmt.Sprintf("%s:%d", p.Name, p.DNSPort))
	}
	for _, p := range dns.Agents {
		parts = append(parts, fmt.Sprint(p.Name, p.LocalIPs))
	}
	return strings.Join(parts, "; ")
}

func TestFind(t *testing.T) {
	const (
		system, app, stock, ours = "kube-system", "k8s-app: kube-dns", "image: coredns/coredns", "image: keeldns"
		agentApp, agent          = "k8s-app: node-local-dns", `image: k8s-dns-node-cache, args: [-localip, "169.254.20.10,10.96.0.10"]`
	)
	kubeadm := []string{
		service(system, "kube-dns", app, app, "port: 53"),
		workload("deployments", system, "coredns", app, app, stock),
		pod(system, "coredns-h-a", app, "ReplicaSet", "coredns-h", stock, "Running"),
		service(system, "metrics-server", "", "k8s-app: metrics", "port: 443"),
		workload("deployments", system, "metrics-server", "", "k8s-app: metrics", "image: metrics"),
	}
	const kubeadmFound = "kube-system/kube-dns; coredns coredns has 1; coredns-h-a:53"
	chart := []string{
		service("dns", "main", "kubernetes.io/name: CoreDNS, k8s-app: own", "k8s-app: own", "port: 53, targetPort: udp-53"),
		workload("deployments", "dns", "main", "", "k8s-app: own", ours),
		pod("dns", "main-h-a", "k8s-app: own", "ReplicaSet", "main-h", ours+", ports: [{name: udp-53, containerPort: 1053}]", "Running"),
	}
	for _, c := range []struct {
		about          string
		objects        []string
		onlyKubeSystem bool
		want           string
	}{
		{about: "kubeadm", objects: kubeadm, want: kubeadmFound},
		{about: "the right to read only kube-system", objects: slices.Concat(kubeadm, chart), onlyKubeSystem: true, want: kubeadmFound},
		{about: "an evicted pod", objects: append(slices.Clone(kubeadm), pod(system, "coredns-h-b", app, "ReplicaSet", "coredns-h", stock, "Failed")), want: kubeadmFound},
		{about: "a server for other clients", objects: append(slices.Clone(kubeadm), service(system, "gateway", "", "app: gateway", "port: 53")), want: kubeadmFound},
		{
			about: "a Deployment beside kubeadm's, whose selector matches its pods too",
			objects: append(slices.Clone(kubeadm), workload("deployments", system, "keeldns", "", app+", app: keeldns", ours),
				pod(system, "keeldns-h-a", app+", app: keeldns", "ReplicaSet", "keeldns-h", ours, "Running")),
			want: "kube-system/kube-dns; coredns coredns has 1; keeldns keeldns has 1; coredns-h-a:53; keeldns-h-a:53",
		},
		{about: "a chart in another namespace, with a named port", objects: chart, want: "dns/main; keeldns main has 1; main-h-a:1053"},
		{about: "kube-dns comes first", objects: slices.Concat(chart, kubeadm[:1]), want: "kube-system/kube-dns; dns/main; keeldns main has 1; main-h-a:1053"},
		{
			about: "node-cache in another namespace, and a clean-up",
			objects: append(slices.Clone(kubeadm), workload("daemonsets", "cache", "local", agentApp, agentApp, agent), pod("cache", "local-a", agentApp, "DaemonSet", "local", agent, "Running"),
				workload("daemonsets", system, "cleanup", "", "app: cleanup", ours+", args: [node, -cleanup, -localip=169.254.20.10]")),
			want: "kube-system/kube-dns; node-cache local has 1; coredns coredns has 1; coredns-h-a:53; local-a[169.254.20.10 10.96.0.10]",
		},
		{about: "no labels at all", objects: []string{service(system, "names", "", "app: names", "port: 53")}, want: "kube-system/names"},
		{about: "no DNS", objects: kubeadm[3:], want: ErrNoDNS.Error()},
	} {
		t.Run(c.about, func(t *testing.T) {
			dns, err := Find(t.Context(), lister(t, c.objects, c.onlyKubeSystem))
			got := fmt.Sprint(err)
			if err == nil {
				if got = describe(dns); (dns.Narrowed != nil) != c.onlyKubeSystem {
					t.Errorf("Narrowed is %v", dns.Narrowed)
				}
			}
			if got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func podSpec(t *testing.T, text string) *corev1.PodSpec {
	spec := new(corev1.PodSpec)
	if err := yaml.UnmarshalStrict([]byte(text), spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestProgramOf(t *testing.T) {
	for _, c := range []struct{ about, containers, want string }{
		{"a sidecar comes first", `{name: proxy, image: envoy}, {name: dns, image: "r.example/coredns/coredns:v1.12.1"}`, "dns coredns [/Corefile]"},
		{"the registry's name does not count", `{name: dns, image: "keeldns.example/coredns@sha256:00", args: [--conf=/etc/a]}`, "dns coredns [/etc/a]"},
		{"our flag under kubeadm's image name", `{name: dns, image: coredns, command: [/coredns, -conf, a], args: [-state-dir, /s], workingDir: /w}`, "dns keeldns [/w/a]"},
		{"an agent", `{name: a, image: keeldns, args: [node, -localip=169.254.20.10, -conf, /c]}`, "a keeldns [/etc/coredns/Corefile.base /c]"},
		{"another server", `{name: kubedns, image: kube-dns}, {name: dnsmasq, image: nanny}`, "kubedns unknown [/Corefile]"},
	} {
		t.Run(c.about, func(t *testing.T) {
			p := ProgramOf(podSpec(t, "containers: ["+c.containers+"]"))
			if got := fmt.Sprintf("%s %s %s", p.Container.Name, p.Server, p.corefilePaths()); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestFilesOf(t *testing.T) {
	configMaps := map[string]*corev1.ConfigMap{
		"coredns": {Data: map[string]string{"Corefile": "c", "NodeHosts": "h"}},
		"custom":  {BinaryData: map[string][]byte{"a.server": []byte("s")}},
	}
	for _, c := range []struct{ about, mounts, volumes, want string }{
		{
			"k3s", "{name: a, mountPath: /etc/coredns}, {name: b, mountPath: /etc/coredns/custom/}",
			"{name: a, configMap: {name: coredns}}, {name: b, configMap: {name: custom, optional: true}}",
			"/etc/coredns/Corefile=c /etc/coredns/NodeHosts=h /etc/coredns/custom/a.server=s",
		},
		{"a key under another name", "{name: a, mountPath: /e}", "{name: a, configMap: {name: coredns, items: [{key: Corefile, path: x/base}]}}", "/e/x/base=c"},
		{"a subPath", "{name: a, mountPath: /Corefile, subPath: Corefile}", "{name: a, configMap: {name: coredns}}", "/Corefile=c"},
		{"a projection with a Secret", "{name: a, mountPath: /e}", "{name: a, projected: {sources: [{configMap: {name: custom}}, {secret: {name: s}}]}}", "/e/a.server=s opaque /e"},
		{"an optional ConfigMap is gone", "{name: a, mountPath: /e}", "{name: a, configMap: {name: gone, optional: true}}", ""},
		{"a ConfigMap is gone", "{name: a, mountPath: /e}", "{name: a, configMap: {name: gone}}", "missing gone/"},
		{"a key is gone", "{name: a, mountPath: /e}", "{name: a, configMap: {name: custom, items: [{key: k, path: k}]}}", "missing custom/k"},
	} {
		t.Run(c.about, func(t *testing.T) {
			spec := podSpec(t, fmt.Sprintf("{containers: [{volumeMounts: [%s]}], volumes: [%s]}", c.mounts, c.volumes))
			files, err := FilesOf(spec, func(name string) (*corev1.ConfigMap, error) { return configMaps[name], nil })
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, path := range slices.Sorted(maps.Keys(files.ByPath)) {
				got = append(got, path+"="+files.ByPath[path].Text)
			}
			for _, mount := range files.Opaque {
				if got = append(got, "opaque "+mount); !files.Hides(mount+"/key") || files.Hides(mount+"key") {
					t.Errorf("%s hides the wrong paths", mount)
				}
			}
			for _, file := range files.Missing {
				got = append(got, "missing "+file.ConfigMap+"/"+file.Key)
			}
			if got := strings.Join(got, " "); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
