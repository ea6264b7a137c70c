package helm

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/internal/version"
)

type tree = map[string]any

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func parse[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict(text, &value); err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return value
}

func TestChartHasTheProgramsVersion(t *testing.T) {
	chart := parse[tree](t, read(t, "keeldns/Chart.yaml"))
	if chart["version"] != version.Number || chart["appVersion"] != version.Number {
		t.Errorf("Chart.yaml has %v and %v, want %s", chart["version"], chart["appVersion"], version.Number)
	}
}

func TestOperatorFilesAreCopies(t *testing.T) {
	for _, name := range []string{"addons.x-k8s.io_coredns.yaml", "operator.yaml"} {
		if string(read(t, filepath.Join("keeldns/files/operator", name))) != string(read(t, filepath.Join("../operator", name))) {
			t.Errorf("the chart's %s is out of date: run go generate ./deploy/helm", name)
		}
	}
}

func TestAddedValuesAreTheDefaults(t *testing.T) {
	var within func(path string, part, whole tree)
	within = func(path string, part, whole tree) {
		for key, value := range part {
			if inner, isTree := value.(tree); isTree && whole[key] != nil {
				within(path+key+".", inner, whole[key].(tree))
			} else if !reflect.DeepEqual(value, whole[key]) {
				t.Errorf("%s%s is %v, but %v in values.yaml", path, key, value, whole[key])
			}
		}
	}
	within("", parse[tree](t, read(t, "keeldns/files/added-values.yaml")), parse[tree](t, read(t, "keeldns/values.yaml")))
}
