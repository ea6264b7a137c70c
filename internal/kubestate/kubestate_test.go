package kubestate

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"
)

func parsed[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestTroubleOf(t *testing.T) {
	waiting := func(reason, message string) string {
		return fmt.Sprintf("image: i, state: {waiting: {reason: %s, message: %q}}", reason, message)
	}
	containers := func(fields string) string { return "containerStatuses: [{" + fields + "}]" }
	const crashedBefore = `lastState: {terminated: {exitCode: 1, reason: Error, message: "bad\n"}}`
	for name, c := range map[string]struct {
		status, want string
		kind         TroubleKind
	}{
		"starting":           {status: containers(waiting("ContainerCreating", ""))},
		"crashed, now ready": {status: containers("ready: true, " + crashedBefore)},
		"done":               {status: containers("state: {terminated: {exitCode: 0}}")},
		"no node":            {`conditions: [{type: PodScheduled, status: "False", message: 0/3 nodes}]`, "cannot be scheduled: 0/3 nodes", NoNode},
		"registry away":      {containers(waiting("ImagePullBackOff", `Back-off pulling image "i": ErrImagePull: timeout`)), "cannot pull the image i: timeout", NoImage},
		"runs as root":       {containers(waiting("CreateContainerConfigError", "root")), "cannot start (CreateContainerConfigError): root", NoStart},
		"backs off":          {containers(waiting("CrashLoopBackOff", "10s") + ", " + crashedBefore), "exits with status 1 (Error): bad", Crashed},
		"runs again":         {containers("state: {running: {}}, " + crashedBefore), "exits with status 1 (Error): bad", Restarting},
		"an init container": {"initContainerStatuses: [{state: {terminated: {exitCode: 137, reason: OOMKilled}}}]\n" + containers(waiting("PodInitializing", "")),
			"exits with status 137 (OOMKilled)", Crashed},
		"the worse of two": {containers("state: {running: {}}, " + crashedBefore + "}, {" + waiting("ErrImagePull", "gone")), "cannot pull the image i: gone", NoImage},
	} {
		t.Run(name, func(t *testing.T) {
			got := TroubleOf(&corev1.Pod{Status: *parsed[corev1.PodStatus](t, c.status)})
			if (got == nil) != (c.want == "") || got != nil && (got.String() != c.want || got.Kind != c.kind) {
				t.Errorf("got %#v, want %q of kind %d", got, c.want, c.kind)
			}
		})
	}
}

func TestEvictable(t *testing.T) {
	for spec, want := range map[string]int{
		"maxUnavailable: 1": 1, "maxUnavailable: 0%": 0, "maxUnavailable: 34%": 2,
		"minAvailable: 2": 1, "minAvailable: 5": 0, "minAvailable: 67%": 0, "{}": 0,
	} {
		if got := Evictable(&policyv1.PodDisruptionBudget{Spec: *parsed[policyv1.PodDisruptionBudgetSpec](t, spec)}, 3); got != want {
			t.Errorf("%s lets %d of 3 go, want %d", spec, got, want)
		}
	}
}

func TestNodeReady(t *testing.T) {
	for conditions, want := range map[string]bool{
		`[{type: DiskPressure, status: "False"}, {type: Ready, status: "True"}]`: true,
		`[{type: DiskPressure, status: "True"}, {type: Ready, status: Unknown}]`: false,
		`[]`: false,
	} {
		if got := NodeReady(*parsed[[]corev1.NodeCondition](t, conditions)); got != want {
			t.Errorf("%s: got %t", conditions, got)
		}
	}
}
