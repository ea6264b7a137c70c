package node

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/directives"
)

func TestFitToHost(t *testing.T) {
	const (
		added   = "; prometheus :9253; loop"
		forPods = ": bind 169.254.20.10 fd00::53" + added
	)
	for name, c := range map[string]struct{ text, want string }{
		"kubeadm's": {
			".:53 {\nerrors\nhealth {\nlameduck 5s\n}\nready\nkubernetes cluster.local\nprometheus :9153\nforward . /etc/resolv.conf\nloop\n}",
			"[.:53]" + forPods + "; errors; kubernetes cluster.local; forward . /etc/resolv.conf\n",
		},
		"a snippet":        {"(all) {\nbind 0.0.0.0\npprof\nmultisocket 8\nlog\n}\na {\nimport all\n}", "[a]" + forPods + "; log\n"},
		"the host's hosts": {". {\nhosts {\n192.0.2.1 a\n}\n}\na {\nhosts /etc/hosts b.a\n}", "[.]" + forPods + "; hosts /dev/null\n[a]" + forPods + "; hosts /dev/null b.a\n"},
		"a hosts file":     {". {\nhosts /etc/coredns/NodeHosts\n}", "[.]" + forPods + "; hosts /etc/coredns/NodeHosts\n"},
		"other ports":      {".:53 .:5353 tls://. {\nlog\n}\na:54 {\nlog\n}", "[.:53]" + forPods + "; log\n"},
		"not for pods":     {". {\nlog\n}\na {\nbind lo ::1\n}", "[.]" + forPods + "; log\n"},
		"a chain": {
			". {\nforward . 127.0.0.1:5301 dns://[::1]:5302\n}\n.:5301 .:5302 {\nlog\n}",
			"[.]" + forPods + "; forward . 127.0.0.1:5301 dns://[::1]:5302\n[.:5301]: bind 127.0.0.1" + added + "; log\n[.:5302]: bind ::1" + added + "; log\n",
		},
		"a wrong key":       {"\n.:port {\nlog\n}", `Corefile:2: the port in ".:port" must be a number up to 65535`},
		"a wrong directive": {". {\nhealth\ncahce\n}", `Corefile:3: unknown directive "cahce"`},
	} {
		t.Run(name, func(t *testing.T) {
			o := Options{Port: 53, Addresses: []netip.Addr{netip.MustParseAddr("169.254.20.10"), netip.MustParseAddr("fd00::53")}}
			report := new(corefile.Report)
			blocks := o.fitToHost(corefile.Parse("Corefile", c.text, pod{}, report))
			if directives.Loader(pod{}, o.Port).Check("Corefile", blocks, report); report.Failed() {
				if err := report.Err(); !strings.HasPrefix(err.Error(), c.want) {
					t.Errorf("got %v, want %s", err, c.want)
				}
				return
			}
			var got strings.Builder
			for _, block := range blocks {
				var lines []string
				for _, d := range block.Directives {
					lines = append(lines, d.String())
				}
				fmt.Fprintf(&got, "%s: %s\n", block.Keys, strings.Join(lines, "; "))
			}
			if got.String() != c.want {
				t.Errorf("got\n%swant\n%s", &got, c.want)
			}
		})
	}
}
