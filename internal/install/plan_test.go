package install

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/deploy/operator"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.Unmarshal([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestPlanResource(t *testing.T) {
	const live = `
metadata: {name: dns, generation: 7, labels: {team: net}}
spec: {replicas: 3, corefile: "a\nb", disruptionBudget: {}, patches: [{b: 1, a: 2}]}
status: {healthy: true}`
	for name, c := range map[string]struct {
		wanted  string
		verb    verb
		details []string
	}{
		"the same": {`spec: {replicas: 3, corefile: "a\nb", disruptionBudget: {}, patches: [{a: 2, b: 1}]}`, keep, nil},
		"changed": {`{metadata: {labels: {tier: x}}, spec: {corefile: "a\nc", disruptionBudget: {minAvailable: 1}, nodeLocal: {}, patches: [{a: 2, b: 3}]}}`, update, []string{
			`metadata.labels.tier: (unset) -> "x"`, "spec.corefile changes", "spec.disruptionBudget.minAvailable: (unset) -> 1",
			"spec.nodeLocal: (unset) -> {}",
			"spec.patches[0].b: 1 -> 3", "spec.replicas: 3 -> (unset)",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			got := planResource(decode[v1alpha1.CoreDNS](t, live), decode[v1alpha1.CoreDNS](t, c.wanted))
			if diff := cmp.Diff(c.details, got.details); diff != "" || got.verb != c.verb {
				t.Errorf("got %s, want %s\n%s", got.verb, c.verb, diff)
			}
		})
	}
}

func TestPlanRights(t *testing.T) {
	const (
		pods    = `{"verbs":["list","watch"],"apiGroups":[""],"resources":["pods"]}`
		slices  = `{"verbs":["list"],"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"]}`
		nodes   = `{"verbs":["get"],"apiGroups":[""],"resources":["nodes"]}`
		account = `{"kind":"ServiceAccount","name":"coredns","namespace":"kube-system"}`
		user    = `{"kind":"User","name":"dns"}`
		role    = "rules: [" + pods + "," + slices + "]"
	)
	for name, c := range map[string]struct{ live, wanted, patch string }{
		"kubeadm's": {role, role, ""},
		"wildcards": {`rules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"]}]`, role, ""},
		"kops's":    {"rules: [" + pods + "," + nodes + "]", role, `[{"op":"add","path":"/rules","value":[` + pods + "," + nodes + "," + slices + "]}]"},
		"binding":   {"subjects: [" + user + "]", "subjects: [" + account + "]", `[{"op":"add","path":"/subjects","value":[` + user + "," + account + "]}]"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := planRights(decode[unstructured.Unstructured](t, "kind: K\n"+c.live), decode[unstructured.Unstructured](t, "kind: K\n"+c.wanted))
			if err != nil || string(got.change.Body) != c.patch || (got.verb == keep) != (c.patch == "") {
				t.Errorf("got %s with %s and error %v, want %s", got.verb, got.change.Body, err, c.patch)
			}
		})
	}
}

func TestObstacleIn(t *testing.T) {
	waiting := func(reason, message string) string {
		return fmt.Sprintf("containerStatuses: [{image: i, state: {waiting: {reason: %s, message: %q}}}]", reason, message)
	}
	for name, c := range map[string]struct {
		status, want string
		final        bool
	}{
		"starting":        {waiting("ContainerCreating", ""), "<nil>", false},
		"no node":         {`conditions: [{type: PodScheduled, status: "False", message: 0/3 nodes}]`, "pod n/p cannot be scheduled: 0/3 nodes", false},
		"registry away":   {waiting("ImagePullBackOff", `Back-off pulling image "i": ErrImagePull: i/o timeout`), "pod n/p cannot pull the image i: i/o timeout", false},
		"no such tag":     {waiting("ErrImagePull", "i: not found"), "cannot pull the image i: i: not found", true},
		"runs as root":    {waiting("CreateContainerConfigError", "image will run as root"), "cannot start (CreateContainerConfigError): image will run as root", false},
		"crashes":         {`containerStatuses: [{lastState: {terminated: {exitCode: 1, reason: Error, message: "a\nb\n"}}}]`, "exits with status 1 (Error): b", false},
		"crashed earlier": {`containerStatuses: [{ready: true, lastState: {terminated: {exitCode: 1}}}]`, "<nil>", false},
	} {
		t.Run(name, func(t *testing.T) {
			err := obstacleIn(decode[corev1.Pod](t, "metadata: {namespace: \"n\", name: p}\nstatus:\n  "+c.status))
			if _, final := errors.AsType[failure](err); !strings.HasSuffix(fmt.Sprint(err), c.want) || final != c.final {
				t.Errorf("got %v (final: %t), want %q (%t)", err, final, c.want, c.final)
			}
		})
	}
}

func TestOperatorObjectsFollowItsNamespace(t *testing.T) {
	objects, err := operatorObjects("123", "image", "")
	text := string(mustJSON(objects))
	if err != nil || strings.Contains(text, operator.Namespace) || strings.Count(text, `"namespace":"123"`) != 4 {
		t.Errorf("got error %v, and %s", err, text[strings.Index(text, `"ClusterRole"`):])
	}
}

func TestSoleOperator(t *testing.T) {
	for name, c := range map[string]struct{ found, want string }{
		"none":     {"", "<nil>"},
		"anywhere": {"{metadata: {namespace: dns, name: coredns-operator}}", "<nil>"},
		"renamed":  {"{metadata: {namespace: dns, name: my-operator}}", "the Deployment dns/my-operator, and keeldns manages only one named coredns-operator"},
		"two":      {"{metadata: {namespace: a, name: x}}, {metadata: {namespace: b, name: x}}", "a/x and b/x are each an operator"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := soleOperator(*decode[[]*appsv1.Deployment](t, "["+c.found+"]")); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestRespectHelm(t *testing.T) {
	const helms = "annotations: {meta.helm.sh/release-name: dns}"
	for name, c := range map[string]struct {
		operator, resource, image string
		verb                      verb
		want                      string
	}{
		"neither is Helm's":       {"", "", "new", update, "<nil>"},
		"a resource of our own":   {helms, "", "old", update, "<nil>"},
		"another image":           {helms, "", "new", keep, "the operator belongs to the Helm release dns in infra"},
		"its resource, unchanged": {helms, helms, "old", keep, "<nil>"},
		"its resource, changed":   {helms, helms, "old", update, "the resource belongs to the Helm release dns"},
	} {
		t.Run(name, func(t *testing.T) {
			p := plan{image: c.image, resource: step{verb: c.verb}, now: &state{
				operator: decode[appsv1.Deployment](t, "{metadata: {namespace: infra, "+c.operator+"}, spec: {template: {spec: {containers: [{image: old}]}}}}"),
				resource: decode[v1alpha1.CoreDNS](t, "metadata: {"+c.resource+"}"),
			}}
			if err := p.respectHelm(); !strings.HasPrefix(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}
