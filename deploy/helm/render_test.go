//go:build e2e

package helm

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"
)

const image = "registry.example/keeldns:1"

// release has each object under KIND/NAME.
type release map[string]tree

// template runs helm without a cluster.
func template(chart, values string, flags ...string) (string, error) {
	cmd := exec.Command("helm", append([]string{"template", "dns", chart, "--namespace=kube-system", "--values=-"}, flags...)...)
	var out bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(values), &out, &out
	err := cmd.Run()
	return out.String(), err
}

const withImage = "--set=image.repository=registry.example/keeldns,image.tag=1"

// render also holds each object against Kubernetes' type for it.
func render(t *testing.T, chart, values string) release {
	t.Helper()
	out, err := template(chart, values, withImage)
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	objects := release{}
	for _, document := range strings.Split("\n"+out, "\n---\n")[1:] {
		object := parse[tree](t, []byte(document))
		key := field(t, object, "{.kind}/{.metadata.name}")
		if objects[key] != nil {
			t.Errorf("%s is there twice", key)
		}
		objects[key] = object
		if _, _, err := strict.Decode([]byte(document), nil, nil); err != nil && !runtime.IsNotRegisteredError(err) {
			t.Errorf("%s: %v", key, err)
		}
	}
	return objects
}

func field(t *testing.T, object tree, path string) string {
	t.Helper()
	var (
		query = jsonpath.New("").AllowMissingKeys(true)
		out   strings.Builder
	)
	if err := query.Parse(path); err != nil {
		t.Fatal(err)
	}
	if err := query.Execute(&out, object); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// expect takes lines of "KIND/NAME JSONPATH => TEXT". POD stands for the path of a pod's spec, and MAIN for its first container.
func (r release) expect(t *testing.T, lines string) {
	t.Helper()
	paths := strings.NewReplacer("POD", ".spec.template.spec", "MAIN", ".spec.template.spec.containers[0]")
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		query, want, _ := strings.Cut(line, "=>")
		key, path, _ := strings.Cut(strings.TrimSpace(query), " ")
		got := "absent"
		if r[key] != nil {
			got = strings.Join(strings.Fields(field(t, r[key], paths.Replace(path))), " ")
		}
		if want = strings.TrimSpace(want); got != want {
			t.Errorf("%s %s\n got %s\nwant %s", key, path, got, want)
		}
	}
}

func asYAML[T any](value T) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		return fmt.Sprint(err)
	}
	return string(text)
}
