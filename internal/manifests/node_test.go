package manifests_test

import (
	"flag"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keeldns/keeldns/internal/manifests"
)

var update = flag.Bool("update", false, "write deploy/node anew")

func TestDeployIsInStep(t *testing.T) {
	n := manifests.Node{Image: "KEELDNS_IMAGE"}
	for name, render := range map[string]func() ([]byte, error){"node-local-dns.yaml": n.YAML, "cleanup.yaml": n.CleanupYAML} {
		t.Run(name, func(t *testing.T) {
			manifest, err := render()
			if err != nil {
				t.Fatal(err)
			}
			decode(t, manifest)
			path, want := filepath.Join("../../deploy/node", name), "# Replace KEELDNS_IMAGE with your image. See docs/node.md.\n#\n"+string(manifest)
			if *update {
				if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			got, _ := os.ReadFile(path)
			if diff := cmp.Diff(want, string(got)); diff != "" {
				t.Errorf("run go test ./internal/manifests -update:\n%s", diff)
			}
		})
	}
}

type decoded struct {
	services  []corev1.Service
	configMap corev1.ConfigMap
	daemonSet appsv1.DaemonSet
}

// decode holds each object against Kubernetes' own type, which refuses a field that it does not know.
func decode(t *testing.T, manifest []byte) (d decoded) {
	t.Helper()
	objects, err := manifests.Objects(manifest)
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range objects {
		var into runtime.Object
		switch object["kind"] {
		case "Service":
			d.services = append(d.services, corev1.Service{})
			into = &d.services[len(d.services)-1]
		case "ServiceAccount":
			into = new(corev1.ServiceAccount)
		case "ConfigMap":
			into = &d.configMap
		case "DaemonSet":
			into = &d.daemonSet
		default:
			t.Fatalf("unexpected object %v", object)
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object, into, true); err != nil {
			t.Fatalf("%s: %v", object["kind"], err)
		}
	}
	return d
}

func rendered(t *testing.T, n manifests.Node) decoded {
	t.Helper()
	manifest, err := n.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return decode(t, manifest)
}

func addresses(list string) (all []netip.Addr) {
	for _, word := range strings.Fields(list) {
		all = append(all, netip.MustParseAddr(word))
	}
	return all
}

func TestANewAgentCanStartBesideTheOld(t *testing.T) {
	spec := rendered(t, manifests.Node{Image: "image"}).daemonSet.Spec
	if update := spec.UpdateStrategy.RollingUpdate; update.MaxUnavailable.String() != "0" || update.MaxSurge.String() != "10%" {
		t.Errorf("the strategy is %v", update)
	}
	if c := spec.Template.Spec.Containers[0]; len(c.Ports) > 0 || c.StartupProbe.Exec == nil {
		t.Errorf("it declares the ports %v, and its probe is %v", c.Ports, c.StartupProbe)
	}
}

func TestEveryField(t *testing.T) {
	const image = "odd\n---\nimage: #\""
	d := rendered(t, manifests.Node{
		Image: image, Addresses: addresses("169.254.0.53 fd00::53"), ServiceAddresses: addresses("10.96.0.10"),
		StubDomains: map[string][]netip.AddrPort{"consul": {netip.MustParseAddrPort("127.0.0.1:8600"), netip.MustParseAddrPort("[::1]:53")}},
		KernelCache: []string{"cali*", "veth*"}, NodeSelector: map[string]string{"dns": "true"}, PriorityClass: "high",
	})
	pod := d.daemonSet.Spec.Template.Spec
	c := pod.Containers[0]
	if diff := cmp.Diff([]string{
		"node", "-localip=169.254.0.53,fd00::53,10.96.0.10", "-upstreamsvc=kube-dns-upstream",
		"-fallbacksvc=kube-dns-fallback,kube-dns-fallback-v6", "-kernel-cache=cali*,veth*", "-pidfile=/run/keeldns/pid",
	}, c.Args); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]string{"dns": "true", "kubernetes.io/os": "linux"}, pod.NodeSelector); diff != "" {
		t.Error(diff)
	}
	if c.Image != image || pod.PriorityClassName != "high" || !slices.Contains(c.SecurityContext.Capabilities.Add, "BPF") {
		t.Errorf("the pod is %v", pod)
	}
	if s := d.services[2]; s.Name != "kube-dns-fallback-v6" || !slices.Equal(s.Spec.IPFamilies, []corev1.IPFamily{"IPv6"}) {
		t.Errorf("the third Service is %v", s)
	}
	if text := d.configMap.Data["Corefile"]; !strings.Contains(text, "\nconsul:53 {") || !strings.Contains(text, "forward . 127.0.0.1:8600 [::1]:53\n") {
		t.Errorf("the Corefile is %s", text)
	}
}

func TestRefusals(t *testing.T) {
	stub := func(domain string, servers ...netip.AddrPort) manifests.Node {
		return manifests.Node{Image: "i", StubDomains: map[string][]netip.AddrPort{domain: servers}}
	}
	for name, c := range map[string]struct {
		node manifests.Node
		want string
	}{
		"no image":         {manifests.Node{}, "needs an image"},
		"loopback":         {manifests.Node{Image: "i", Addresses: addresses("127.0.0.1")}, "pods cannot ask the node agent at 127.0.0.1"},
		"IPv6 link-local":  {manifests.Node{Image: "i", Addresses: addresses("fe80::1")}, "pods cannot ask"},
		"zero address":     {manifests.Node{Image: "i", ServiceAddresses: []netip.Addr{{}}}, "pods cannot ask"},
		"two of a family":  {manifests.Node{Image: "i", Addresses: addresses("169.254.0.1 169.254.0.2")}, "169.254.0.2 is the second"},
		"twice":            {manifests.Node{Image: "i", ServiceAddresses: addresses("169.254.20.10")}, "169.254.20.10 twice"},
		"Corefile in name": {stub("a {\n}", netip.MustParseAddrPort("10.0.0.1:53")), "is not a domain name"},
		"no servers":       {stub("corp"), "corp needs servers"},
		"no port":          {stub("corp", netip.MustParseAddrPort("10.0.0.1:0")), "corp needs servers"},
		"open bracket":     {manifests.Node{Image: "i", KernelCache: []string{"veth["}}, `"veth[" is not an interface's name`},
		"a placeholder":    {stub("__PILLAR__LOCAL__DNS__", netip.MustParseAddrPort("10.0.0.1:53")), "is not a domain name"},
		"list as pattern":  {manifests.Node{Image: "i", KernelCache: []string{"a,b"}}, `"a,b" is not an interface's name`},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := c.node.YAML(); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
