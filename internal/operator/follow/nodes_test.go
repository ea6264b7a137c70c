package follow

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"
)

func TestNodesFollowEvents(t *testing.T) {
	var notices int
	nodes := NewNodes(nil, func() { notices++ })
	nodes.all = map[string]node{}
	for _, step := range []struct {
		about                    string
		event                    watch.EventType
		spec, ready, year, wants string
	}{
		{"a node comes", watch.Added, "", "True", "2025", "1 notices, {1 2000} of {1 2000}, down map[], open [a map[zone:z]]"},
		{"a heartbeat", watch.Modified, "", "True", "2026", "1 notices, {1 2000} of {1 2000}, down map[], open [a map[zone:z]]"},
		{"a cordon", watch.Modified, "unschedulable: true", "True", "2026", "2 notices, {0 0} of {1 2000}, down map[], open []"},
		{"it is lost", watch.Modified, "", "Unknown", "2026", "3 notices, {0 0} of {1 2000}, down map[a:true], open []"},
		{"it goes", watch.Deleted, "", "Unknown", "2026", "4 notices, {0 0} of {0 0}, down map[], open []"},
	} {
		var object corev1.Node
		if err := yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: a, labels: {zone: z}}, spec: {%s}, status: {allocatable: {cpu: 2},
			conditions: [{type: Ready, status: %q, lastHeartbeatTime: "%s-01-01T00:00:00Z"}]}}`, step.spec, step.ready, step.year), &object); err != nil {
			t.Fatal(err)
		}
		nodes.handle(step.event, &object)
		var open []string
		for n := range nodes.Open() {
			open = append(open, n.Name, fmt.Sprint(n.Labels))
		}
		if got := fmt.Sprintf("%d notices, %v of %v, down %v, open %v", notices, nodes.Size(false), nodes.Size(true), nodes.Down(), open); got != step.wants {
			t.Errorf("%s: got %s, want %s", step.about, got, step.wants)
		}
		for zone, want := range map[string]int{"z": len(nodes.Down()), "another": 0} {
			if got := nodes.CountDown(labels.Set{"zone": zone}); got != want {
				t.Errorf("%s: %d are down in zone %s, want %d", step.about, got, zone, want)
			}
		}
	}
}
