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
	"k8s.io/apimachinery/pkg/util/intstr"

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
		PullSecrets: []string{"pull"},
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
	if c.Image != image || pod.PriorityClassName != "high" || pod.ImagePullSecrets[0].Name != "pull" || *pod.AutomountServiceAccountToken ||
		!slices.Contains(c.SecurityContext.Capabilities.Add, "BPF") {
		t.Errorf("the pod is %v", pod)
	}
	if s := d.services[2]; s.Name != "kube-dns-fallback-v6" || !slices.Equal(s.Spec.IPFamilies, []corev1.IPFamily{"IPv6"}) {
		t.Errorf("the third Service is %v", s)
	}
	if text := d.configMap.Data["Corefile"]; !strings.Contains(text, "\nconsul:53 {") || !strings.Contains(text, "forward . 127.0.0.1:8600 [::1]:53\n") {
		t.Errorf("the Corefile is %s", text)
	}
}

func rolling(surge, unavailable string) appsv1.DaemonSetUpdateStrategy {
	amount := func(text string) *intstr.IntOrString {
		if text == "" {
			return nil
		}
		return new(intstr.Parse(text))
	}
	return appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: amount(surge), MaxUnavailable: amount(unavailable)}}
}

func TestNodeUpdateStrategies(t *testing.T) {
	onDelete := appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}
	for name, c := range map[string]struct {
		given, want appsv1.DaemonSetUpdateStrategy
	}{
		"empty":            {rolling("", ""), rolling("10%", "0")},
		"only a surge":     {rolling("2", ""), rolling("2", "0")},
		"only unavailable": {rolling("", "25%"), rolling("0", "25%")},
		"none unavailable": {rolling("", "0"), rolling("10%", "0")},
		"no surge":         {rolling("0", ""), rolling("0", "1")},
		"on delete":        {onDelete, onDelete},
	} {
		t.Run(name, func(t *testing.T) {
			if c.want.Type == "" {
				c.want.Type = appsv1.RollingUpdateDaemonSetStrategyType
			}
			if diff := cmp.Diff(c.want, rendered(t, manifests.Node{Image: "i", UpdateStrategy: c.given}).daemonSet.Spec.UpdateStrategy); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAWatchingAgentHasWhatTheReplicasHave(t *testing.T) {
	watch := &manifests.NodeWatch{
		ConfigMap: "coredns-abc", ServiceAccount: "coredns", Env: []corev1.EnvVar{{Name: "SITE", Value: "a"}},
		Volumes: []corev1.Volume{{Name: "zones", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "zones"}}}},
		Mounts:  []corev1.VolumeMount{{Name: "zones", MountPath: "/zones"}},
	}
	d := rendered(t, manifests.Node{Image: "i", Watch: watch})
	pod := d.daemonSet.Spec.Template.Spec
	c := pod.Containers[0]
	if pod.ServiceAccountName != "coredns" || !*pod.AutomountServiceAccountToken || !slices.Contains(c.Args, "-watch") || d.configMap.Name != "" {
		t.Errorf("the pod is %v, and the ConfigMap %v", pod, d.configMap)
	}
	if source := pod.Volumes[0].ConfigMap; source.Name != "coredns-abc" || source.Items != nil {
		t.Errorf("the Corefile comes from %v", source)
	}
	if diff := cmp.Diff(watch.Env, c.Env) + cmp.Diff(watch.Mounts, c.VolumeMounts[2:]) + cmp.Diff(watch.Volumes, pod.Volumes[1:2]); diff != "" {
		t.Error(diff)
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
		"unknown strategy": {manifests.Node{Image: "i", UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: "Recreate"}}, `RollingUpdate or OnDelete, not "Recreate"`},
		"both amounts":     {manifests.Node{Image: "i", UpdateStrategy: rolling("1", "1")}, "exactly one of maxSurge and maxUnavailable"},
		"neither amount":   {manifests.Node{Image: "i", UpdateStrategy: rolling("0%", "0")}, "exactly one of maxSurge and maxUnavailable"},
		"odd amount":       {manifests.Node{Image: "i", UpdateStrategy: rolling("101%", "")}, `maxSurge is "101%"`},
		"nothing to watch": {manifests.Node{Image: "i", Watch: new(manifests.NodeWatch)}, "needs the ConfigMap and the ServiceAccount"},
		"a volume's name":  {manifests.Node{Image: "i", Watch: &manifests.NodeWatch{ConfigMap: "c", ServiceAccount: "s", Volumes: []corev1.Volume{{Name: "run"}}}}, `volume named "run"`},
		"list as pattern":  {manifests.Node{Image: "i", KernelCache: []string{"a,b"}}, `"a,b" is not an interface's name`},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := c.node.YAML(); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
