package placement

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestLayout(t *testing.T) {
	const (
		apart   = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}}]}}"
		pending = `{metadata: {name: waits}, spec: {` + apart + `},
			status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: pod anti-affinity rules}]}}`
		leaving = `{metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {nodeName: b}}`
	)
	on := func(node, name string, year int) string {
		return fmt.Sprintf(`{metadata: {name: %s, creationTimestamp: "%d-01-01T00:00:00Z"}, spec: {nodeName: %s}},`, name, year, node)
	}
	for name, c := range map[string]struct{ pods, secondNode, want string }{
		"one on each node":            {on("a", "old", 2025) + on("b", "young", 2026), "", ""},
		"two on one":                  {on("a", "old", 2025) + on("a", "young", 2026), "", "move young"},
		"the free node would not do":  {on("a", "old", 2025) + on("a", "young", 2026), "taints: [{key: k, effect: PreferNoSchedule}]", ""},
		"its node has become free":    {on("a", "old", 2025) + pending, "", "replace waits"},
		"every node has a replica":    {on("a", "old", 2025) + on("b", "young", 2026) + pending, "", ""},
		"the replica is still ending": {on("a", "old", 2025) + leaving + "," + pending, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var (
				l     Layout
				nodes []*corev1.Node
				got   string
			)
			err := errors.Join(yaml.Unmarshal([]byte("["+c.pods+"]"), &l.Pods),
				yaml.Unmarshal([]byte("[{metadata: {name: a}}, {metadata: {name: b}, spec: {"+c.secondNode+"}}]"), &nodes))
			l.Nodes = slices.Values(nodes)
			if pod := l.Crowded(); pod != nil {
				got = "move " + pod.Name
			}
			for _, pod := range l.Forgotten() {
				got += "replace " + pod.Name
			}
			if err != nil || got != c.want {
				t.Errorf("got %q and error %v, want %q", got, err, c.want)
			}
		})
	}
}
