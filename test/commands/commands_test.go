// Package commands_test times the commands that work on files, as whole processes. docs/performance.md has the results.
package commands_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keeldns/keeldns/test/internal/objects"
)

var program = flag.String("program", "../../keeldns", "the `path` of the keeldns to time")

// sizes has a Corefile's rewrite rules and stub domains, a hosts file's lines, and a cluster's Services.
var sizes = []struct {
	name                   string
	rules, hosts, services int
}{{"small", 1, 10, 10}, {"large", 1000, 100_000, 5000}}

func repeat(count int, format string) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, format+"\n", n)
	}
	return text.String()
}

func corefile(rules int, more string) string {
	return ".:53 {\nerrors\nhealth\nready\ncache 30\nkubernetes cluster.local in-addr.arpa ip6.arpa\nforward . 192.0.2.53\n" + more +
		repeat(rules, `rewrite name regex (.*)\.team-%[1]d\.example\.org {1}.ns-%[1]d.svc.cluster.local answer auto`) + "}\n" +
		repeat(rules, "site-%d.example.net:53 {\ncache 30\nforward . 192.0.2.54\n}")
}

func BenchmarkCheck(b *testing.B) {
	for _, size := range sizes {
		files := map[string]string{
			"Corefile": corefile(size.rules, "hosts hosts {\nfallthrough\n}\n"),
			"hosts":    repeat(size.hosts, "192.0.2.1 host-%d.corp.test"),
		}
		b.Run(size.name, func(b *testing.B) { run(b, files, "check", "Corefile") })
	}
}

func BenchmarkRender(b *testing.B) {
	for _, size := range sizes {
		resource := format(b, objects.Object{
			"apiVersion": "addons.x-k8s.io/v1alpha1", "kind": "CoreDNS", "metadata": objects.Fields{"name": "cluster", "namespace": "kube-system"},
			"spec": objects.Fields{"dnsIP": "10.96.0.10", "corefile": corefile(size.rules, "")},
		})
		b.Run(size.name, func(b *testing.B) {
			run(b, map[string]string{"dns.yaml": resource}, "render", "-f", "dns.yaml", "--image", "registry.example/keeldns:0.1.0")
		})
	}
}

func BenchmarkExplain(b *testing.B) {
	for _, size := range sizes {
		var cluster []objects.Object
		for n := range size.services {
			cluster = append(cluster, objects.Service(n), objects.EndpointSlice(n, 0))
		}
		documents, list := format(b, cluster...), dumped(cluster)
		asJSON, err := json.Marshal(list)
		if err != nil {
			b.Fatal(err)
		}
		found := objects.ServiceIP(7).String()
		for _, c := range []struct{ name, objects, asked, want string }{
			{"found", documents, "svc-7.ns-7", found},
			{"missing", documents, "scv-7.ns-7.svc.cluster.local.", "NXDOMAIN"},
			{"list", format(b, list), "svc-7.ns-7", found},
			{"json", string(asJSON), "svc-7.ns-7", found},
		} {
			b.Run(size.name+"/"+c.name, func(b *testing.B) {
				files := map[string]string{"Corefile": corefile(size.rules, ""), "cluster": c.objects}
				run(b, files, "explain", c.asked, "-conf", "Corefile", "-objects", "cluster", "--expect", c.want)
			})
		}
	}
}

// dumped gives the objects what an API server adds, and puts them in a List, as kubectl get --show-managed-fields does.
func dumped(all []objects.Object) objects.Object {
	managed := objects.Fields{"f:metadata": objects.Fields{"f:labels": objects.Fields{".": struct{}{}, "f:app": struct{}{}}}}
	for _, field := range strings.Fields("addressType endpoints ports selector sessionAffinity type") {
		managed["f:"+field] = struct{}{}
	}
	for n, o := range all {
		maps.Copy(o["metadata"].(objects.Fields), objects.Fields{
			"uid": fmt.Sprintf("%036x", n), "resourceVersion": fmt.Sprint(n), "creationTimestamp": "2026-01-01T00:00:00Z",
			"managedFields": []objects.Fields{
				{"apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": managed, "manager": "kube-controller-manager", "operation": "Update"},
			},
		})
	}
	return objects.Object{"apiVersion": "v1", "kind": "List", "items": all}
}

func format(b *testing.B, list ...objects.Object) string {
	text, err := objects.Format(list)
	if err != nil {
		b.Fatal(err)
	}
	return text
}

// run times a command, which must succeed, in a folder with the files.
func run(b *testing.B, files map[string]string, args ...string) {
	path, err := filepath.Abs(*program)
	if err != nil {
		b.Fatal(err)
	}
	dir := b.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	var cpu time.Duration
	for b.Loop() {
		cmd := exec.Command(path, args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %.2000s", err, out)
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N), "ms/op")
	b.ReportMetric(cpu.Seconds()*1e3/float64(b.N), "cpu-ms/op")
}
