package check

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/keeldns/keeldns/internal/corefile"
)

const (
	probes = ".:53 {\nhealth\nready\n"
	zone   = "@ 300 SOA ns hostmaster 1 3600 600 86400 300\n"
)

// expect compares a result with one "FILE:LINE: SEVERITY: CAUSE; FIX" for each problem, of which a start is enough.
func expect(t *testing.T, result Result, want ...string) {
	t.Helper()
	if len(result.Problems) != len(want) {
		t.Fatalf("got:\n%swant:\n%s", result, strings.Join(want, "\n"))
	}
	for i, p := range result.Problems {
		if got := fmt.Sprintf("%s:%d: %s: %s; %s", p.File, p.Line, p.Severity, p.Cause, p.Fix); !strings.HasPrefix(got, want[i]) {
			t.Errorf("got  %s\nwant %s", got, want[i])
		}
	}
	if sound := !strings.Contains(strings.Join(want, ""), ": error:"); result.OK != sound {
		t.Errorf("OK is %t", result.OK)
	}
}

func stream(input string) Result { return Stream("in", strings.NewReader(input), Options{Port: 53}) }

type testCase struct {
	name, input string
	want        []string
}

// run checks each input, also as other editors save it.
func run(t *testing.T, cases []testCase) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			expect(t, stream(c.input), c.want...)
			windows := strings.ReplaceAll(c.input, "\n", "\r\n")
			wide, _ := utf16.String(windows)
			expect(t, stream("\uFEFF"+windows), c.want...)
			expect(t, stream(wide), c.want...)
		})
	}
}

func TestCorefile(t *testing.T) {
	t.Setenv("HOST_IP", "192.0.2.1")
	run(t, []testCase{
		{"sound", probes + "forward . /etc/resolv.conf\nautopath /etc/resolv.conf\nhosts {\nfallthrough\n}\n}", nil},
		{"empty", " \n", []string{"in:0: error: it is empty"}},
		{"only a comment", "# later", []string{"in:0: warning: there is no server block"}},
		{"no probes", ". {\nreload\n}", []string{`in:0: warning: no server block has "health"`, `in:0: warning: no server block has "ready"`}},
		{"probes in different blocks", "a {\nhealth\n}\nb {\nready\n}", nil},
		{"a slip for a probe is told once", ". {\nhealth\nraedy\n}", []string{`in:3: error: unknown directive "raedy"`}},
		{"an address as a zone is no YAML", "[::]:53 {\nhealth\nready\n}", []string{"in:1: warning: [::] is read as a zone"}},
		{"all at once", probes + "cache x y {\nprefetch\n}\nproxy . a\n}", []string{"in:5: error: cache: prefetch", "in:7: error: proxy"}},
		{"this machine's variables", probes + "forward . {$HOST_IP}:53\n}", []string{
			`in:4: error: forward: ":53" is not an IP address, a host name or a file (with HOST_IP not set); if the pod sets it, add -env HOST_IP=VALUE`,
		}},
		{"a variable that may be empty", probes + "prometheus {$HOST_IP}:9153\n}", []string{"in:4: warning: the environment variable HOST_IP is not set"}},
		{"this machine's files", probes + "import /etc/passwd\n}", []string{`in:4: error: import: there is no snippet "/etc/passwd"`}},
		{"a slip for resolv.conf", probes + "forward . /etc/resolve.conf\n}", []string{
			`in:4: error: forward: "/etc/resolve.conf" is not an IP address, a host name or a file; if the pod has it, add -mount /etc/resolve.conf=COPY`,
		}},
		{"a pod's interfaces", probes + "bind eth0 lo\n}", nil},
		{"other interfaces", probes + "bind bond7.100 {\nexcept bond7.100\n}\nbind lo\n}", []string{
			"in:4: warning: bind: the server will start only where there is an interface called bond7.100", "in:4: warning: bind: this leaves no address",
		}},
		{"a slip for an address is no interface", probes + "bind 10.0.0.300\n}", []string{`in:4: error: bind: "10.0.0.300" is neither`}},
	})
}

func TestConfigMap(t *testing.T) {
	const head = "apiVersion: v1\nkind: ConfigMap\ndata:\n"
	slip := func(line int) []string { return []string{fmt.Sprintf(`in:%d: error: unknown directive "nsdi"`, line)} }
	literal := func(key, text string) string {
		return "  " + key + ": |\n    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n"
	}
	item := func(name, data string) string {
		return "- kind: ConfigMap\n  metadata: {name: " + name + "}\n  data: " + data + "\n"
	}
	run(t, []testCase{
		{"literal", "# ours\n---\n" + head + literal("Corefile", "\n"+probes+"\nnsdi\n}"), slip(12)},
		{"folded", head + "  Corefile: >\n    .:53 {\n        health\n        ready\n    }\n\n    a {\n        nsdi\n    }\n", slip(11)},
		{"quoted as kubectl does", head + "  Corefile: \".:53 { \\n\\thealth\\n\n    \\ ready\\n\n    nsdi\\n\n    }\\n\"\n", slip(6)},
		{"quoted on one line", head + `  Corefile: ".:53 {\r\nhealth\r\nready\r\nnsdi\r\n}"`, slip(4)},
		{"single quotes", head + "  Corefile: '.:53 {\n\n    health\n\n    ready\n\n    nsdi\n\n    }'\n", slip(10)},
		{"JSON", "{\n\t\"kind\": \"ConfigMap\", \"x\": [\"\\/\\ud83d\\ude00\", null, 1],\n\t\"data\": {\n\"Corefile\":\n\".:53 {\\nhealth\\nready\\nnsdi\\n}\"}}", slip(5)},
		{"binary data", "kind: ConfigMap\nbinaryData:\n  Corefile: " + base64.StdEncoding.EncodeToString([]byte(probes+"nsdi\n}")), slip(3)},
		{"a patch", "data:\n" + literal("Corefile", probes+"nsdi\n}"), slip(6)},
		{"among other objects", "kind: Service\nspec: {}\n---\n---\n" + head + literal("Corefile", probes+"nsdi\n}"), slip(12)},
		{"an imported key", head + literal("Corefile", probes+"import /elsewhere/*.conf\nimport custom/*\n}") + literal("a.conf", "log\nnsdi"), slip(13)},
		{"positions inside messages", head + literal("Corefile", probes+"ready\n}"), []string{"in:8: error: ready: can stand only once in a server block, and is already at in:7"}},
		{"a zone file", head + literal("Corefile", probes+"file /etc/coredns/zones/db a\n}") + literal("db", zone+"www A x"), []string{"in:8: error: file: in:12: "}},
		{"a folder of zones", head + literal("Corefile", probes+"auto {\ndirectory /zones\n}\n}") + literal("db.a", zone), nil},
		{"a key by a relative name", head + literal("Corefile", probes+"file db a\n}") + literal("db", zone), []string{
			"in:8: warning: file: db is looked for in the server's working folder, and not beside the Corefile; write /etc/coredns/db",
		}},
		{"a List", "kind: List\nitems:\n" + item("kube-proxy", "{config.conf: nonsense}") +
			item("coredns", `{Corefile: ".:53 {\nhealth\nready\nimport custom/*.conf\n}"}`) + item("coredns-custom", "{a.conf: nsdi}"), slip(11)},
		{"additions alone", head + literal("a.server", "a {\nlog\n}") + literal("b.override", "nsdi"), slip(9)},
		{"no Corefile", head + "  a: b", []string{"in:0: error: there is no Corefile in it"}},
		{"an empty List", `{"kind": "List", "items": []}`, []string{"in:0: error: there is no Corefile in it"}},
		{"the key in lower case", head + "  corefile: a", []string{`in:4: error: the server does not read the key "corefile"; call it "Corefile"`}},
		{"an empty Corefile", head + "  Corefile:", []string{"in:4: error: the Corefile is empty"}},
		{"a key twice", head + "  Corefile: a\n" + literal("Corefile", probes+"}"), []string{"in:5: warning: Corefile is given twice"}},
		{"data of the wrong kind", "kind: ConfigMap\ndata: [a]", []string{"in:2: error: data must be a mapping, not a list"}},
		{"a tab", head + "  Corefile: |\n    . {\n\tlog\n    }", []string{"in:6: error: this is not valid YAML or JSON: found a tab"}},
		{"a no-break space", "kind:\u00a0ConfigMap\ndata:\n  a: b", []string{
			"in:1: error: this is not valid YAML or JSON: mapping values are not allowed in this context; replace the no-break space",
		}},
		{"JSON cut short", "{\"kind\": \"ConfigMap\",\n\"data\": {\n\"Corefile\": \"a", []string{"in:3: error: this is not valid YAML or JSON"}},
		{"an alias inside its anchor", "kind: List\nitems: &a [*a]", []string{"in:1: error: with its aliases the YAML is larger than the limit of 32 MiB"}},
	})
}

func TestValues(t *testing.T) {
	const server = "servers:\n- port: 53\n  plugins:\n  - name: health\n  - name: ready\n"
	run(t, []testCase{
		{"sound", server + "  - {name: cache, parameters: 30, configBlock: prefetch 2}\n  - {name: reload, parameters: 0}\n", nil},
		{"a name", server + "  - parameters: 30\n    name: cahce\n", []string{`in:7: error: unknown directive "cahce"`}},
		{"a line of a block", server + "  - name: cache\n    configBlock: |-\n      prefetch 2\n\n      x\n", []string{`in:10: error: cache: unknown option "x"`}},
		{"a slip for a key", server + "  - name: cache\n    configblock: x\n", []string{`in:7: warning: the chart ignores "configblock" here; did you mean "configBlock"?`}},
		{"a slip for servers", "replicaCount: 2\nserver: []", []string{`in:2: warning: the chart ignores "server"`}},
		{"the default servers", "replicaCount: 2\nservice: {}", nil},
		{"no servers", "servers: []", []string{"in:1: error: servers is empty"}},
		{"a bare plugin", server + "  - errors\n", []string{`in:6: error: each plugin, as in "- name: errors", must be a mapping, not text`}},
		{"no name", server + "  - parameters: 30\n", []string{"in:6: error: the plugin has no name"}},
		{"a missing dash", server + "  - name: log\n    name: errors\n", []string{"in:7: warning: name is given twice"}},
		{"a list of parameters", server + "  - {name: log, parameters: [a]}\n", []string{"in:6: error: parameters must be text, not a list"}},
		{"lines of parameters", server + "  - {name: cache, parameters: \"30\\na\"}\n", []string{"in:6: error: parameters must be one line"}},
		{"no port", server + "- zones: [{zone: a}]\n", []string{`in:6: warning: without a port, the coredns chart writes "a{"`}},
		{"a port for two zones", server + "- zones: [{zone: a}, {zone: b}]\n  port: 54\n", []string{"in:7: warning: the chart gives the port to the last zone only, so a is served on port 53"}},
		{"a bare scheme", server + "- zones: [{zone: a, scheme: tls}]\n  port: 54\n", []string{`in:6: error: the chart puts the scheme "tls" right before the zone`}},
		{"a server twice", server + "- port: 53\n", []string{"in:6: error: . on port 53 is already served by the block at in:2"}},
		{"a probe that is off", "servers: [{port: 53}]\nlivenessProbe: {enabled: false}", []string{`in:1: warning: no server block has "ready"`}},
		{"anchors", "x: &x {name: cache, parameters: 30}\n" + server + "  - {<<: *x, configBlock: y}\n", []string{`in:7: error: cache: unknown option "y"`}},
		{"extra lines and files", server + "extraConfig:\n  import: {parameters: /etc/coredns/*.conf}\nzoneFiles:\n- filename: a.conf\n  contents: |\n    a {\n      x\n    }\n", []string{
			`in:12: error: unknown directive "x"`,
		}},
		{"a zone file without contents", server + "zoneFiles: [{filename: a}]", []string{"in:6: error: a zone file needs a filename and contents"}},
		{"variables", server + "  - {name: forward, parameters: '. {$A} {$B}'}\nenv:\n- {name: A, value: 192.0.2.9}\n- {name: B, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}", nil},
	})
}

func write(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for path, text := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFilesBesideTheCorefile(t *testing.T) {
	write(t, map[string]string{"x[1]/in/a.conf": "one", "x[1]/b.conf": "\ntwo", "c": "three", "x[1]/d": "four", "x[1]/Corefile": ""})
	own, _ := filepath.Abs("x[1]/../own")
	for path, text := range map[string]string{
		"x[1]/Corefile": probes + "import in/*.conf\nimport /etc/coredns/b.conf\nimport ../c\nzero\n}",
		"Corefile":      probes + "import " + own + "\n}", own: "five",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, File("x[1]/Corefile", Options{}),
		`x[1]/Corefile:7: error: unknown directive "zero"`, `c:1: error: unknown directive "three"`,
		`x[1]/b.conf:2: error: unknown directive "two"`, `x[1]/in/a.conf:1: error: unknown directive "one"`)
	expect(t, File("Corefile", Options{}), `own:1: error: unknown directive "five"`)
	expect(t, File("none", Options{}), "none:0: error: cannot read it: no such file or directory")
	expect(t, File(".", Options{}), ".:0: error: cannot read it: is a directory")
}

func TestMountsAndVariables(t *testing.T) {
	write(t, map[string]string{
		"Corefile": probes + "import /more/*\nforward . tls://{$UP} {\ntls /pki/ca.crt\n}\nimport custom/*.override\nfile /pki2/db\n}",
		"more/a":   "x", "db": zone,
	})
	options := Options{Env: map[string]string{"UP": "192.0.2.9"}}
	expect(t, File("Corefile", options), "Corefile:6: error: forward: tls: open /pki/ca.crt: no such file among", "Corefile:9: warning: file: open /pki2/db")

	options.Mounts = []Mount{{Path: "/pki"}, {Path: "/more", Local: "more"}}
	result := File("Corefile", options)
	expect(t, result, "Corefile:9: warning: file: open /pki2/db", `more/a:1: error: unknown directive "x"`)
	if got, want := fmt.Sprint(result.Unchecked), "[/pki/ca.crt custom/*.override]"; got != want {
		t.Errorf("unchecked: %s, want %s", got, want)
	}

	options.Mounts = []Mount{{Path: "/pki2/db", Local: "db"}, {Path: "/"}, {Path: "/etc/coredns/custom", Local: "more"}}
	expect(t, File("Corefile", options))
}

func TestUsersTextIsEscapedAndClipped(t *testing.T) {
	got := Stream("a\nb", strings.NewReader(probes+"proxy \x1b[2J \u202e"+strings.Repeat("x", 1<<20)+"\n}"), Options{}).String()
	if strings.ContainsAny(got, "\x1b\u202e") || !strings.Contains(got, `a\nb:4: error`) || !strings.Contains(got, `| proxy \x1b[2J \u202e`) || len(got) > 2000 {
		t.Errorf("got %q", got)
	}
}

func TestLimits(t *testing.T) {
	expect(t, stream(strings.Repeat("#", corefile.MaxSize+1)), "in:0: error: cannot read it: it is larger than the limit of 16 MiB")

	bomb := "a0: &a0 [x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	expect(t, stream(bomb+"servers: *a30"), "in:1: error: with its aliases the YAML is larger than the limit of 32 MiB")

	if got := stream(probes + strings.Repeat("x\n", 1000) + "}").String(); !strings.HasSuffix(got, "in: failed, 200 errors, and there may be more\n") {
		t.Errorf("it ends with %q", got[len(got)-100:])
	}
}

func TestLargeCorefile(t *testing.T) {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&text, "z%d.example {\ncache 30\nforward . 192.0.2.1\n}\n", i)
	}
	text.WriteString(probes + "hosts {\n")
	for i := range 100_000 {
		fmt.Fprintf(&text, "10.%d.%d.%d h%d.example\n", i>>16, i>>8&255, i&255, i)
	}
	text.WriteString("}\nx\n}")
	expect(t, stream(text.String()), `in:104006: error: unknown directive "x"`)
}

func FuzzStream(f *testing.F) {
	f.Add(probes + "bind eth1\nimport {$A}*\n}")
	f.Add("kind: ConfigMap\ndata:\n  Corefile: \". {\\n\n    import a\\n}\"\n  a: >\n    log\n\n    x\n")
	f.Add(`{"kind": "List", "items": [{"data": {"a.server": "a {\n}"}}]}`)
	f.Add("a: &a {name: log}\nservers:\n- {port: 1, zones: [{zone: a}], plugins: [*a, {<<: *a, configBlock: x}]}\nzoneFiles: [{filename: a, contents: b}]")
	f.Fuzz(func(t *testing.T, input string) {
		result := stream(input)
		if result.OK != (result.count(Error) == 0) || strings.Contains(result.String(), "\x1b") {
			t.Errorf("got %q", result)
		}
		for _, p := range result.Problems {
			if p.File != "in" && kubeletFiles[p.File] == "" {
				t.Errorf("a problem in %q", p.File)
			}
		}
	})
}
