package kubernetes

import (
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func TestProblems(t *testing.T) {
	for name, c := range map[string]struct{ zones, options, want string }{
		"kubeadm":           {usualZones, "pods insecure\nfallthrough in-addr.arpa ip6.arpa\nttl 30", ""},
		"files are unread":  {"", "endpoint a:6443\ntls cert key ca\napiserver_qps 0.5\napiserver_burst 0\napiserver_max_inflight 9", ""},
		"selectors":         {"", "labels tier in (a, b),x!=y\nnamespace_labels !hidden\nkubeconfig file context", ""},
		"only reverse":      {"10.0.0.0/8", "", "needs a zone that is not a reverse one"},
		"ttl":               {"", "ttl 3601", "3600"},
		"pods":              {"", "pods sometimes", `"sometimes"`},
		"ignore":            {"", "ignore everything", "empty_service"},
		"selector":          {"", "labels tier in (a", `"tier in (a" is not a label selector`},
		"rate":              {"", "apiserver_qps NaN", `the rate must be a number, 0 or more, not "NaN"`},
		"endpoint":          {"", "endpoint ftp://a", `"ftp://a" is not an http or https URL`},
		"tls":               {"", "endpoint a\ntls cert key", "the CA file"},
		"two filters":       {"", "namespaces a\nnamespace_labels b", "Corefile:4: kubernetes: namespace_labels: cannot be combined with namespaces"},
		"zonal":             {"", "zonal\nnoendpoints", "needs endpoints, which noendpoints turns off"},
		"multicluster":      {"a.test", "multicluster b.test", "b.test. is not one of the directive's zones"},
		"idle multicluster": {"", "multicluster", "warning: Corefile:3: kubernetes: multicluster: does nothing without a zone"},
		"idle tls":          {"", "tls a b c", "warning: Corefile:3: kubernetes: tls: has no effect"},
		"idle endpoint":     {"", "endpoint a\nkubeconfig b", "warning: Corefile:3: kubernetes: endpoint: has no effect"},
		"two endpoints":     {"", "endpoint a b", "warning: Corefile:3: kubernetes: endpoint: only the first value counts"},
		"all empty":         {"", "ignore empty_service\nnoendpoints", "warning: Corefile:3: kubernetes: ignore: with noendpoints"},
	} {
		got := plugintest.Problems("cluster.local {\nkubernetes "+c.zones+" {\n"+c.options+"\n}\n}", Directive())
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
