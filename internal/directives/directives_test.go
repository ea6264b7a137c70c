package directives

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/corefile"
)

func TestOrderIsCoreDNSs(t *testing.T) {
	want := strings.Fields(`root metadata cancel timeouts multisocket reload nsid bufsize bind debug ready health pprof shed
		prometheus errors log dnstap local dns64 any chaos loadbalance rewrite autopath acl cache header tls minimal template
		transfer hosts k8s_external kubernetes file auto loop forward whoami view`)
	var got []string
	for _, d := range All() {
		if got = append(got, d.Name); slices.Contains(Unsupported(), d.Name) {
			t.Errorf("%s is also listed as unsupported", d.Name)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestExplain(t *testing.T) {
	for _, c := range []struct{ name, line, want string }{
		{"a slip", "rewrtie name a b", `unknown directive "rewrtie"; did you mean "rewrite"?`},
		{"a capital", "Cache", `unknown directive "Cache"; did you mean "cache"?`},
		{"a slip for import", "imprt a", `unknown directive "imprt"; did you mean "import"?`},
		{"a colon as in YAML", "health: {\n}", `unknown directive "health:"; did you mean "health"?`},
		{"proxy", "proxy . 192.0.2.1", `proxy was removed in CoreDNS 1.5; write "forward . 192.0.2.1"`},
		{
			"proxy with options", "proxy . 192.0.2.1 {\npolicy first\nspray\nmax_fails 2\nprotocol dns force_tcp\n}",
			`write "forward . 192.0.2.1", with "policy sequential" for "policy first", without "spray", with "force_tcp" for "protocol dns force_tcp"`,
		},
		{"proxy over gRPC", "proxy a 192.0.2.1 {\nprotocol grpc insecure\n}", "forward took its place, but does not speak gRPC"},
		{"upstream", "upstream", "upstream is no longer needed; delete the line"},
		{"federation", "federation a {\nb c\n}", "federation was removed in CoreDNS 1.7; delete it"},
		{"unsupported", "etcd {\npath /a\n}", "the CoreDNS directive etcd is not supported; remove it, or keep a CoreDNS"},
		{"an option", "pods insecure", "pods is an option, and stands outside its block; move it between the braces of kubernetes"},
		{"a hosts entry", "192.0.2.1 a.example", "the address 192.0.2.1 is no directive; move the line between the braces of hosts"},
		{"another language's comment", "// cache", `unknown directive "//"; start a comment with "#"`},
		{"an empty word", `"" a`, "the line starts with an empty word; remove it"},
		{"a server block", "a.example:53 {\nlog\n}", `the server block a.example:53 stands inside another; close the one above with "}"`},
		{"a relative", "metrics", `unknown directive "metrics"; write "prometheus"`},
		{"a third party's", "mdns_bridge", `unknown directive "mdns_bridge"; "keeldns -plugins" lists the directives`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, report := Loader(corefile.System{}, 53).Load("Corefile", ". {\n"+c.line+"\n}")
			if all := report.Problems(); len(all) != 1 || all[0].Line != 2 || all[0].Warning || !strings.Contains(all[0].String(), c.want) {
				t.Errorf("got %v, want one error at line 2 with %q", all, c.want)
			}
		})
	}
}

// FuzzLoad runs every directive's parser, none of which may panic.
func FuzzLoad(f *testing.F) {
	for _, d := range All() {
		for _, rest := range []string{"", ` ""`, " . a 1", " {\nttl 1\nfallthrough\n}", ` .a "" {` + "\n" + `"" {` + "\n}\n}"} {
			f.Add(d.Name + rest)
		}
	}
	f.Fuzz(func(t *testing.T, lines string) {
		_, report := Loader(nothing{}, 53).Load("Corefile", ". {\n"+lines+"\n}")
		if report.Failed() != (report.Err() != nil) {
			t.Errorf("failed: %t, but the error is %v", report.Failed(), report.Err())
		}
	})
}

// nothing is a Source with no files and no variables.
type nothing struct{}

func (nothing) Read(string, int) (string, error) { return "", fs.ErrNotExist }
func (nothing) Glob(string) ([]string, error)    { return nil, nil }
func (nothing) Getenv(string) string             { return "" }
