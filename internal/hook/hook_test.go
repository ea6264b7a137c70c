package hook

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestRestOn(t *testing.T) {
	const (
		leaving = `{"targetRef": {"name": "me"}, "conditions": {"serving": true, "terminating": true}}`
		sibling = `{"targetRef": {"name": "other"}, "conditions": {"serving": true, "terminating": true}}`
		ready   = `{"targetRef": {"name": "other"}, "conditions": {"serving": true, "ready": true}}`
	)
	for name, c := range map[string]struct {
		slices []string
		want   bool
	}{
		"the last":                      {[]string{leaving}, true},
		"all leave":                     {[]string{leaving + "," + sibling}, true},
		"the slice has not heard of it": {[]string{strings.Replace(ready, "other", "me", 1)}, true},
		"a successor in another slice":  {[]string{leaving, ready}, false},
		"it fails its probe":            {[]string{`{"targetRef": {"name": "me"}}`}, false},
		"the Service is gone":           {nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			var items []string
			for _, endpoints := range c.slices {
				items = append(items, `{"endpoints": [`+endpoints+`]}`)
			}
			if got := decode[endpointSlices](t, `{"items": [`+strings.Join(items, ",")+`]}`).restOn("me"); got != c.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestRolloutStates(t *testing.T) {
	deployment, resource := workload.deploymentDone, workload.resourceDone
	daemonSet := func(down int) func(workload) error {
		return func(w workload) error {
			return w.daemonSetDone(func(among labels.Set) int {
				if !among.AsSelector().Matches(labels.Set{"pool": "a"}) {
					return 0
				}
				return down
			})
		}
	}
	for name, c := range map[string]struct {
		done               func(workload) error
		spec, status, want string
	}{
		"all new and ready": {deployment, `"replicas": 2`, `"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2`, "<nil>"},
		"only the old ones are ready": {
			deployment, `"replicas": 2`, `"replicas": 3, "updatedReplicas": 1, "availableReplicas": 2`,
			"it wants 2 replicas, and has 2 old and 1 new ones, with 2 ready",
		},
		"pods are refused":  {deployment, `"replicas": 2`, `"conditions": [{"type": "ReplicaFailure", "status": "True", "message": "quota"}]`, "quota"},
		"a node is behind":  {daemonSet(0), "", `"desiredNumberScheduled": 3, "updatedNumberScheduled": 2, "numberAvailable": 3`, "of 3 nodes, 2 have a new pod"},
		"that node is down": {daemonSet(1), "", `"desiredNumberScheduled": 3, "updatedNumberScheduled": 2, "numberAvailable": 2`, "<nil>"},
		"no pod is ready":   {daemonSet(5), "", `"desiredNumberScheduled": 3, "updatedNumberScheduled": 3`, "of 3 nodes"},
		"only a node without an agent is down": {
			daemonSet(1), `"template": {"spec": {"nodeSelector": {"pool": "b"}}}`,
			`"desiredNumberScheduled": 3, "updatedNumberScheduled": 2, "numberAvailable": 2`, "of 3 nodes",
		},
		"ready":   {resource, "", `"conditions": [{"type": "Ready", "status": "True"}]`, "<nil>"},
		"stalled": {resource, "", `"conditions": [{"type": "Stalled", "status": "True", "reason": "A", "message": "b"}]`, "A: b"},
		"not yet handed back": {
			resource, `"handBack": true`,
			`"conditions": [{"type": "Ready", "status": "True"}, {"type": "HandedBack", "status": "False", "reason": "HandingBack"}]`, "HandingBack",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := decode[workload](t, `{"spec": {`+c.spec+`}, "status": {`+c.status+`}}`)
			if got := fmt.Sprint(c.done(w)); !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
