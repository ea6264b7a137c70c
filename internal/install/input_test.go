package install

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/keeldns/keeldns/internal/terminal"
)

const head = "apiVersion: addons.x-k8s.io/v1alpha1\nkind: CoreDNS\n"

func render(text string) (manifest, warnings string, err error) {
	in, err := Read("f", strings.NewReader(text))
	if err != nil {
		return "", "", err
	}
	var printed strings.Builder
	out, err := in.Render("registry.example/keeldns:1", terminal.Printer{Out: &printed})
	return string(out), printed.String(), err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, name := range []string{"highly-available.yaml", "kops-resource.yaml", "rke-cluster.yml"} {
		content, err := os.ReadFile("../../test/inputs/" + name)
		if err != nil {
			t.Fatal(err)
		}
		text := string(content)
		want, warnings, err := render(text)
		if err != nil || warnings != "" || !strings.Contains(want, "kind: Deployment") {
			t.Fatalf("%s: error %v, warnings %q, manifest:\n%s", name, err, warnings, want)
		}
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for variant, text := range map[string]string{
			"Notepad":          "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"PowerShell":       utf16,
			"no final newline": strings.TrimSpace(text),
			"markers":          "---\n# comment\n---\n" + text + "---\n",
		} {
			t.Run(name+"/"+variant, func(t *testing.T) {
				got, _, err := render(text)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Error(err, diff)
				}
			})
		}
	}
}

func TestWhatKubectlPrints(t *testing.T) {
	in, err := Read("f", strings.NewReader(`{"apiVersion": "v1", "kind": "List", "items": [{
	"apiVersion": "addons.x-k8s.io/v1alpha1", "kind": "CoreDNS", "spec": {"replicas": 3}, "status": {"healthy": true},
	"metadata": {"name": "dns", "uid": "1", "resourceVersion": "2", "creationTimestamp": "2025-01-02T03:04:05Z",
		"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "team": "net"}}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"kind":"CoreDNS","apiVersion":"addons.x-k8s.io/v1alpha1",` +
		`"metadata":{"name":"dns","namespace":"kube-system","annotations":{"team":"net"}},"spec":{"replicas":3}}`
	if got := string(mustJSON(in.named(defaultName))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

var mistakes = map[string]struct{ text, want string }{
	"empty list":      {"kind: List\nitems: []\n", "this list has no items"},
	"empty":           {"# nothing\n", "f is empty"},
	"too large":       {strings.Repeat("#", maxFileSize+1), "f is larger than the limit of 4 MiB"},
	"Helm values":     {"servers: []", "f:1: this is neither a CoreDNS resource nor an RKE cluster.yml"},
	"a Corefile":      {".:53 {\n errors\n}", "f:1: this is neither"},
	"two objects":     {head + "---\n" + head, "f:4: this is a second object"},
	"another kind":    {"apiVersion: v1\nkind: ConfigMap\ndata: {}", `f:2: kind: this must be CoreDNS, not "ConfigMap"`},
	"no version":      {"kind: CoreDNS", "f:1: apiVersion: this must be addons.x-k8s.io/v1alpha1"},
	"not indented":    {head + "spec:\nreplicas: 3", "f:4: replicas: unknown field"},
	"namespace":       {head + "metadata: {namespace: default}", `f:3: metadata.namespace: the operator reads only kube-system, not "default"`},
	"name":            {head + "metadata: {name: My DNS}", "f:3: metadata.name: use at most 63"},
	"bare nodeLocal":  {head + "spec:\n nodeLocal:\n", "f:4: spec.nodeLocal: this is null"},
	"hand back":       {head + "spec: {handBack: true}", "f:3: spec.handBack: this asks for no DNS"},
	"choice":          {head + "spec:\n engine: CoreDNS", `f:4: spec.engine: "CoreDNS" is not allowed; did you mean coredns?`},
	"minimum":         {head + "spec: {replicas: 0}", "f:3: spec.replicas: this must be at least 1, not 0"},
	"pattern":         {head + "spec:\n upstreams:\n - 192.0.2.1\n - dns.example", `f:6: spec.upstreams[1]: "dns.example" is not of the form`},
	"short step":      {head + "spec: {autoscale: {ladder: {nodesToReplicas: [[1]]}}}", "nodesToReplicas[0]: this must have at least 2 items"},
	"long step":       {head + "spec: {autoscale: {ladder: {nodesToReplicas: [[1, 2, 3]]}}}", "nodesToReplicas[0]: this may have at most 2 items"},
	"renderer's rule": {head + "spec:\n nodeLocal:\n  address: 169.254", `f:5: spec.nodeLocal.address: "169.254" is not an IP address`},
	"release":         {head + "spec:\n\n version: 1.8.44", "f:5: spec.version: version 1.8.44 is no known release"},
	"quoted Corefile": {head + `spec: {corefile: ".:53 {\n  erors\n}"}`, "f:3: spec.corefile, line 2: "},
	"patch": {
		head + "spec:\n patches:\n - {apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spek: {}}",
		`f:5: spec.patches[0], for v1 Service kube-system/kube-dns: unknown field "spek"`,
	},
}

func TestMistakes(t *testing.T) {
	for name, c := range mistakes {
		t.Run(name, func(t *testing.T) {
			if _, _, err := render(c.text); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestPatchThatMatchesNothing(t *testing.T) {
	_, warnings, err := render(head + "spec:\n patches:\n - {apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}}")
	if want := "warning: f:5: patches[0] matches nothing"; err != nil || !strings.HasPrefix(warnings, want) {
		t.Errorf("got %q and error %v, want %q", warnings, err, want)
	}
}

func TestChangedCorefileRollsThePods(t *testing.T) {
	pods := func(upstream string) string {
		manifest, _, err := render(head + "spec: {upstreams: [" + upstream + "]}")
		if err != nil {
			t.Fatal(err)
		}
		_, deployment, _ := strings.Cut(manifest, "kind: Deployment")
		return deployment
	}
	if pods("192.0.2.1") == pods("192.0.2.2") {
		t.Error("the Deployment is the same for both")
	}
}

func FuzzRender(f *testing.F) {
	for _, c := range mistakes {
		f.Add(c.text[:min(len(c.text), 1000)])
	}
	f.Add("dns: {stubdomains: {a: [192.0.2.1]}, nodelocal: {ip_address: 169.254.20.10}}")
	f.Fuzz(func(t *testing.T, text string) {
		if manifest, _, err := render(text); (err == nil) == (manifest == "") {
			t.Errorf("got error %v and manifest %q", err, manifest)
		}
	})
}
