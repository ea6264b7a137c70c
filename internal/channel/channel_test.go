package channel

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestResolve(t *testing.T) {
	const own = "registry.example:5000/keeldns:0.1.0@sha256:abc"
	channels := BuiltIn()
	channels["edge"] = []Release{{CoreDNS, "1.9.4", ""}, {CoreDNS, "9.0.0", "mirror.example/dns:nine"}, {CoreDNS, "1.10.1", ""}}
	channels["ours"] = []Release{{Keeldns, "0.10.0", ""}, {Keeldns, "0.9.0", ""}, {Keeldns, "", ""}}
	for name, c := range map[string]struct {
		request Request
		want    Release
		err     string
	}{
		"nothing said":          {Request{Engine: Keeldns}, Release{Keeldns, "", own}, ""},
		"version alone":         {Request{Engine: CoreDNS, Version: "1.8.4"}, Release{CoreDNS, "1.8.4", "registry.k8s.io/coredns/coredns:v1.8.4"}, ""},
		"version beats channel": {Request{Engine: CoreDNS, Channel: "gone", Version: "v1.7.0"}, Release{CoreDNS, "1.7.0", "registry.k8s.io/coredns:1.7.0"}, ""},
		"version in no channel": {Request{Engine: CoreDNS, Version: "1.11.3"}, Release{CoreDNS, "1.11.3", "registry.k8s.io/coredns/coredns:v1.11.3"}, ""},
		"engine alone":          {Request{Engine: CoreDNS}, Release{CoreDNS, "1.12.1", "registry.k8s.io/coredns/coredns:v1.12.1"}, ""},
		"channel's own image":   {Request{Engine: CoreDNS, Channel: "edge"}, Release{CoreDNS, "9.0.0", "mirror.example/dns:nine"}, ""},
		"only a channel has it": {Request{Engine: CoreDNS, Version: "9.0.0"}, Release{CoreDNS, "9.0.0", "mirror.example/dns:nine"}, ""},
		"channel of kops":       {Request{Engine: Keeldns, Channel: "edge"}, Release{Keeldns, "", own}, ""},
		"keeldns by channel":    {Request{Engine: Keeldns, Channel: "ours"}, Release{Keeldns, "0.10.0", "registry.example:5000/keeldns:0.10.0"}, ""},
		"own version":           {Request{Engine: Keeldns, Version: "0.1.0"}, Release{Keeldns, "0.1.0", own}, ""},
		"unknown engine":        {Request{Engine: "bind"}, Release{}, `engine "bind" is not known`},
		"unknown channel":       {Request{Engine: Keeldns, Channel: "stabel"}, Release{}, `no channel "stabel"; use edge or ours or stable`},
		"engine not in channel": {Request{Engine: CoreDNS, Channel: "ours"}, Release{}, `channel "ours" lists no release of coredns`},
		"unknown release":       {Request{Engine: CoreDNS, Version: "1.8.40"}, Release{}, "1.8.40 is no known release of CoreDNS"},
		"not a version":         {Request{Engine: CoreDNS, Version: "latest"}, Release{}, `"latest" is not of the form 1.2.3`},
	} {
		t.Run(name, func(t *testing.T) {
			c.request.OwnImage = own
			got, err := channels.Resolve(c.request)
			checkError(t, err, c.err)
			if got != c.want {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestLoad(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		err   string
	}{
		"kops's layout":    {map[string]string{"stable": "manifests:\n- version: 1.8.4\n", "packages/coredns/x": "?", ".hidden": "?"}, ""},
		"saved by Notepad": {map[string]string{"stable.yaml": "\ufeffmanifests:\r\n- name: coredns\r\n  version: v1.8.4"}, ""},
		"no files":         {nil, "has no channel file"},
		"empty file":       {map[string]string{"stable": ""}, "stable: manifests lists no release"},
		"unknown field":    {map[string]string{"stable": "manifests: [{release: 1.8.4}]"}, `unknown field "release"`},
		"short version":    {map[string]string{"stable": "manifests: [{version: 1.8.4}, {version: 1.8}]"}, `manifests[1]: version "1.8"`},
		"other package":    {map[string]string{"stable": "manifests: [{name: bind, version: 1.8.4}]"}, `name "bind" is neither`},
		"one name twice":   {map[string]string{"a": "manifests: [{version: 1.8.4}]", "a.yml": ""}, `two files for channel "a"`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, text := range c.files {
				path := filepath.Join(dir, file)
				checkError(t, os.MkdirAll(filepath.Dir(path), 0o700), "")
				checkError(t, os.WriteFile(path, []byte(text), 0o600), "")
			}
			got, err := Load(dir)
			checkError(t, err, c.err)
			if diff := cmp.Diff(Channels{"stable": {{Engine: CoreDNS, Version: "1.8.4"}}}, got); err == nil && diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestVersionOf(t *testing.T) {
	for image, want := range map[string]string{
		"registry.k8s.io/coredns/coredns:v1.12.1": "1.12.1",
		"host:5000/coredns:1.7.0@sha256:abc":      "1.7.0",
		"host:5000/coredns":                       "",
		"coredns@sha256:abc":                      "",
	} {
		if got := VersionOf(image); got != want {
			t.Errorf("%s: got %q, want %q", image, got, want)
		}
	}
}

func TestMigrate(t *testing.T) {
	const (
		plain    = "# ours\n.:53 {\n\terrors\n\ttemplate IN A {\n\t\tanswer \"{{ .Name }} A 192.0.2.1\"\n\t}\n}\n"
		upstream = ".:53 {\n    kubernetes cluster.local {\n        upstream\n        ttl 30\n    }\n}\n"
	)
	for name, c := range map[string]struct{ text, from, to, want, err string }{
		"same release":      {"anything", "v9.9.9", "9.9.9", "anything", ""},
		"nothing to change": {plain, "1.7.0", "1.12.1", plain, ""},
		"removed option":    {upstream, "1.6.2", "v1.8.4", strings.Replace(upstream, "        upstream\n", "", 1), ""},
		"downwards":         {".:53 {\n    errors\n    ready\n}\n", "1.6.2", "1.3.1", ".:53 {\n    errors\n}\n", ""},
		"unknown release":   {plain, "1.8.4-eksbuild.1", "1.12.1", "", `"1.8.4-eksbuild.1" is no known release`},
		"no server":         {"{\nerrors\n}", "1.7.0", "1.8.4", "", "not made of server blocks"},
		"would be damaged":  {upstream + "a:53 {\n    chaos \"\" me\n}\n", "1.6.2", "1.8.4", "", "would damage"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Migrate(c.text, c.from, c.to)
			checkError(t, err, c.err)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Fatalf("got error %v, want %q", err, want)
	}
}
