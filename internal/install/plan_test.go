package install

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/api/v1alpha1"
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
