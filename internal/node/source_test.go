package node

import (
	"context"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/metrics"
)

// pod is this machine's files with a pod's variables and resolv.conf.
type pod struct{ corefile.System }

func (pod) Getenv(name string) string { return getenv(name) }

func (p pod) Read(path string, limit int) (string, error) {
	if path == "/etc/resolv.conf" {
		return "nameserver 192.0.2.53", nil
	}
	return p.System.Read(path, limit)
}

type fixture struct {
	*source
	t      *testing.T
	folder string
}

func newFixture(t *testing.T, flags string, files map[string]string) fixture {
	folder := t.TempDir()
	options, _, err := parse(append([]string{
		"-localip", "169.254.20.10,fd00::53", "-kubednscm", folder, "-basecorefile", folder + "/base", "-corefile", folder + "/Corefile",
	}, strings.Fields(flags)...)...)
	if err != nil {
		t.Fatal(err)
	}
	problems := newProblems(logging.NewOutput(io.Discard).Logger(), metrics.NewRegistry())
	f := fixture{&source{Source: pod{}, options: options, problems: problems}, t, folder}
	for name, text := range files {
		f.write(name, text)
	}
	return f
}

func (f fixture) write(name, text string) {
	if err := os.WriteFile(filepath.Join(f.folder, name), []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// read gives the Corefile, or the error, with the folder left out.
func (f fixture) read() string {
	text, err := f.Read(f.options.Corefile, corefile.MaxSize)
	if err != nil {
		text = err.Error()
	}
	return strings.ReplaceAll(text, f.folder+"/", "")
}

func TestTemplates(t *testing.T) {
	const (
		forced = "forward . __PILLAR__UPSTREAM__SERVERS__ {\n  force_tcp\n}\nlast"
		stub   = "\n%s:53 {\n    errors\n    cache 30\n    bind 169.254.20.10 fd00::53\n    forward . "
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		flags string
		files files
		want  string
	}{
		"addresses":          {"", files{"base": "bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__"}, "bind 169.254.20.10 fd00::53 "},
		"an address's port":  {"-localip fd00::53,169.254.20.10", files{"base": "health __PILLAR__LOCAL__DNS__:8080"}, "health [fd00::53]:8080"},
		"the central ones":   {"-upstreamsvc kube-dns-upstream", files{"base": "forward . __PILLAR__CLUSTER__DNS__:53"}, "forward . 10.96.0.11:53"},
		"an unused Service":  {"-upstreamsvc none", files{"base": "plain"}, "plain"},
		"a comment":          {"", files{"base": "log # __PILLAR__DNS__DOMAIN__"}, "log # __PILLAR__DNS__DOMAIN__"},
		"no template":        {"", files{"Corefile": "bind __PILLAR__LOCAL__DNS__"}, "bind 169.254.20.10 fd00::53"},
		"the node's servers": {"", files{"base": forced, upstreamsKey: " \n"}, "forward . /etc/resolv.conf {\n  force_tcp\n}\nlast"},
		"named servers":      {"", files{"base": forced, upstreamsKey: `["192.0.2.1", "[fd00::1]:54"]`}, "forward . 192.0.2.1 [fd00::1]:54\n\n\nlast"},
		"saved on Windows": {
			"", files{"base": "\ufeff" + strings.ReplaceAll(forced, "\n", "\r\n"), upstreamsKey: "\ufeff[\"192.0.2.1\"]\r\n"},
			"forward . 192.0.2.1\n\n\nlast",
		},
		"stub domains": {
			"", files{"base": "#", stubDomainsKey: `{"B.example.": ["192.0.2.1:54", "ns.example"], "a": ["::1"]}`},
			"#" + strings.Replace(stub, "%s", "B.example.", 1) + "192.0.2.1:54 ns.example\n}\n" + strings.Replace(stub, "%s", "a", 1) + "::1\n}\n",
		},
		"stub domains without a link": {
			"-setupinterface=false", files{"base": ". {\nbind 0.0.0.0 # all\n}", stubDomainsKey: `{"a": ["::1"]}`},
			". {\nbind 0.0.0.0 # all\n}\na:53 {\n    errors\n    cache 30\n    bind 0.0.0.0\n    forward . ::1\n}\n",
		},

		"nothing": {"", files{"Corefile": ""}, "there is no template at base, and no Corefile at Corefile"},
		"the installer's placeholder": {
			"", files{"base": "\n__PILLAR__DNS__DOMAIN__:53 {"},
			"base:2: __PILLAR__DNS__DOMAIN__ has not been filled in; the agent cannot know it, so replace it in the manifest",
		},
		"a missing Service": {
			"-upstreamsvc none", files{"base": "__PILLAR__CLUSTER__DNS__"},
			"base:1: NONE_SERVICE_HOST holds no address: the Service none must exist in the pod's namespace before the container starts",
		},
		"a loop": {
			"-localip 10.96.0.10", files{"base": "__PILLAR__CLUSTER__DNS__"},
			"base:1: 10.96.0.10 is in both -upstreamsvc and -localip, so the agent would forward to itself",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := newFixture(t, c.flags, c.files).read(); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

const smallTemplate = ". cluster.local {\nbind __PILLAR__LOCAL__DNS__\nforward . __PILLAR__UPSTREAM__SERVERS__\n}\n"

func TestABadConfigMapLeavesTheLastGoodOne(t *testing.T) {
	for name, c := range map[string]struct{ key, text, want string }{
		"not JSON":           {stubDomainsKey, `{corp: 1}`, "stubDomains is not JSON of the form"},
		"not a list":         {stubDomainsKey, `{"corp": "192.0.2.1"}`, "stubDomains is not JSON of the form"},
		"braces in a domain": {stubDomainsKey, `{"a {\n}": ["192.0.2.1"]}`, `"a {\n}" is not a domain name`},
		"a file as a server": {stubDomainsKey, `{"a": ["/etc/hosts"]}`, `the server "/etc/hosts" of a is not`},
		"text as a zone":     {stubDomainsKey, `{"a": ["fe80::1%x\n}"]}`, "is not IP, IP:PORT or a host name"},
		"no server":          {stubDomainsKey, `{"a": []}`, "a has no server"},
		"the cluster's zone": {stubDomainsKey, `{"cluster.local": ["192.0.2.1"]}`, "cluster.local. on port 53 is already served"},
		"too large":          {stubDomainsKey, strings.Repeat(" ", maxConfigMap+1), "larger than the limit of 1 MiB"},
		"four upstreams":     {upstreamsKey, `["::1", "::2", "::3", "::4"]`, "4 servers are more than the limit of 3"},
		"a named upstream":   {upstreamsKey, `["ns.example"]`, `"ns.example" is not IP or IP:PORT`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "", map[string]string{"base": smallTemplate, stubDomainsKey: `{"corp": ["192.0.2.7"]}`})
			before := f.read()
			f.write(c.key, c.text)
			if got := f.read(); got != before || !strings.Contains(got, "corp:53") {
				t.Errorf("the Corefile is now %s", got)
			}
			if got := f.problems.last[configProblem]; !strings.Contains(got, c.want) || f.problems.counts.With("configmap").Value() != 1 {
				t.Errorf("got %q, want %q, counted once", got, c.want)
			}
		})
	}
}

func TestAChangeIsFollowed(t *testing.T) {
	f := newFixture(t, "", map[string]string{"base": smallTemplate})
	f.read()
	f.write(upstreamsKey, `["192.0.2.9"]`)
	ctx, cancel := context.WithCancel(t.Context())
	var reloads []string
	f.follow(ctx, func() {
		reloads = append(reloads, f.read())
		cancel()
	})
	if len(reloads) != 1 || !strings.Contains(reloads[0], "forward . 192.0.2.9") {
		t.Errorf("the reloads are %q", reloads)
	}
}

func TestOurManifestSuitsTheAgent(t *testing.T) {
	manifest, err := manifests.Node{
		Image: "image", Addresses: []netip.Addr{netip.MustParseAddr("169.254.20.10"), netip.MustParseAddr("fd00::53")},
		StubDomains: map[string][]netip.AddrPort{"corp": {netip.MustParseAddrPort("192.0.2.1:53")}},
	}.YAML()
	if err != nil {
		t.Fatal(err)
	}
	objects, err := manifests.Objects(manifest)
	if err != nil {
		t.Fatal(err)
	}
	configMap := objects[slices.IndexFunc(objects, func(o manifests.Object) bool { return o["kind"] == "ConfigMap" })]
	f := newFixture(t, "", map[string]string{"base": configMap["data"].(map[string]any)["Corefile"].(string)})
	if err := f.check(f.read()); err != nil {
		t.Error(err)
	}
}

// FuzzConfigMap checks that no text in the ConfigMap can add more to the Corefile than a plain block for each domain.
func FuzzConfigMap(f *testing.F) {
	f.Add(`{"a.example": ["192.0.2.1:53", "ns.example"]}`, `["::1"]`)
	f.Add(`{"a": ["fe80::1%} b {"]}`, `null`)
	f.Fuzz(func(t *testing.T, stubs, upstreams string) {
		source := corefile.Text{Path: stubDomainsKey, Content: stubs}
		config, err := readKubeDNS(twoFiles{source, upstreams}, ".")
		if err != nil {
			return
		}
		text, err := values{addresses: []netip.Addr{netip.IPv6Loopback()}, port: 53, kubeDNS: config}.render("base", smallTemplate)
		blocks := 1 + len(config.stubDomains)
		if err != nil || strings.Count(text, "{") != blocks || strings.Count(text, "}") != blocks || strings.Count(text, "\n") != 7*blocks-3 {
			t.Errorf("got %q, %v", text, err)
		}
	})
}

type twoFiles struct {
	corefile.Text
	upstreams string
}

func (f twoFiles) Read(path string, limit int) (string, error) {
	if path == upstreamsKey {
		return f.upstreams, nil
	}
	return f.Text.Read(path, limit)
}

func FuzzTemplate(f *testing.F) {
	f.Add(smallTemplate + "health __PILLAR__LOCAL__DNS__:8080 # __PILLAR__X__\n__PILLAR__UPSTREAM__SERVERS__ {\nforce_tcp\n}")
	f.Fuzz(func(t *testing.T, template string) {
		address := netip.IPv6Loopback()
		v := values{addresses: []netip.Addr{address}, central: func() (netip.Addr, error) { return address, nil }, kubeDNS: kubeDNS{upstreams: []string{"::1"}}}
		if text, err := v.render("base", template); err == nil && strings.Count(text, "\n") != strings.Count(template, "\n") {
			t.Errorf("the lines of %q have moved: %q", template, text)
		}
	})
}
