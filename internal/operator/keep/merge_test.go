package keep

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"
)

func deployment(t *testing.T, text string) *appsv1.Deployment {
	d := new(appsv1.Deployment)
	if err := yaml.UnmarshalStrict([]byte(text), d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestMergeReplacesContentAndKeepsWhatIsOthers(t *testing.T) {
	live := deployment(t, `
metadata:
  name: coredns
  resourceVersion: "7"
  labels: {theirs: a, once-wanted: b}
  annotations: {addons.x-k8s.io/metadata-keys: "once-wanted;"}
  ownerReferences: [{kind: CoreDNS, name: old}]
spec:
  paused: true
  selector: {matchLabels: {chart: coredns}}
  template:
    metadata: {annotations: {kubectl.kubernetes.io/restartedAt: noon, added: x}}`)
	got, err := merge(deployment(t, `{metadata: {name: coredns, labels: {wanted: c}}, spec: {replicas: 3, selector: {matchLabels: {k: v}}}}`), live)
	if err != nil {
		t.Fatal(err)
	}
	want := deployment(t, `
metadata:
  name: coredns
  resourceVersion: "7"
  labels: {theirs: a, wanted: c, app.kubernetes.io/managed-by: keeldns-operator}
  annotations: {addons.x-k8s.io/metadata-keys: "wanted;"}
  ownerReferences: []
spec:
  replicas: 3
  selector: {matchLabels: {chart: coredns}}
  template:
    metadata: {labels: {chart: coredns}, annotations: {kubectl.kubernetes.io/restartedAt: noon}}`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
