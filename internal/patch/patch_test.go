package patch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

const head = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: coredns, namespace: kube-system}\n"

func containers(list string) string {
	return head + "spec: {template: {spec: {containers: [" + list + "]}}}"
}

func TestApply(t *testing.T) {
	original := containers("{name: coredns, image: a, args: [x]}")
	for name, c := range map[string]struct {
		patches           []string
		want, missed, err string
	}{
		"lists merge by key": {patches: []string{containers("{name: coredns, image: b}")}, want: containers("{name: coredns, image: b, args: [x]}")},
		"the last one wins": {
			patches: []string{containers("{name: coredns, image: b}"), containers("{name: coredns, image: c, args: null}")},
			want:    containers("{name: coredns, image: c}"),
		},
		"directives": {patches: []string{containers("{name: coredns, $patch: delete}, {name: other}")}, want: containers("{name: other}")},
		"no namespace": {
			patches: []string{head, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}, spec: {replicas: 9}}"}, want: original,
			missed: "patches[1] matches nothing: there is no apps/v1 Deployment coredns, only apps/v1 Deployment kube-system/coredns",
		},
		"other kind": {
			patches: []string{"{apiVersion: v1, kind: Secret, metadata: {name: x}}"}, want: original,
			missed: "patches[0] matches nothing: there is no v1 Secret x",
		},
		"no name":        {patches: []string{"{apiVersion: apps/v1, kind: Deployment}"}, err: "patches[0]: a patch needs apiVersion, kind and metadata.name"},
		"misspelt field": {patches: []string{head + "spec: {replica: 3}"}, err: `kube-system/coredns: unknown field "spec.replica"`},
		"wrong type":     {patches: []string{head + "spec: {replicas: three}"}, err: "spec.replicas of type int32"},
		"no merge key":   {patches: []string{containers("{image: b}")}, err: "does not contain declared merge key: name"},
		"odd merge key":  {patches: []string{containers("{name: [a]}, {name: [a]}")}, err: "neither text nor a number"},
		"deletion":       {patches: []string{head + "$patch: delete"}, err: "cannot delete its object"},
	} {
		var patches []runtime.RawExtension
		for _, text := range c.patches {
			patches = append(patches, decode[runtime.RawExtension](t, text))
		}
		for _, object := range []Object{new(decode[appsv1.Deployment](t, original)), new(decode[unstructured.Unstructured](t, original))} {
			t.Run(fmt.Sprintf("%s/%T", name, object), func(t *testing.T) {
				objects, before := []Object{object}, object.DeepCopyObject()
				missed, err := Apply(objects, patches)
				if (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) || strings.Join(missed, "\n") != c.missed {
					t.Fatalf("got %q and error %v, want %q and error %q", missed, err, c.missed, c.err)
				}
				if diff := cmp.Diff(before, runtime.Object(object)); diff != "" {
					t.Errorf("the original changed: %s", diff)
				}
				got, _ := yaml.Marshal(objects[0])
				if diff := cmp.Diff(decode[appsv1.Deployment](t, c.want), decode[appsv1.Deployment](t, string(got))); err == nil && diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}
