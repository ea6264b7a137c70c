// Package objects holds the Kubernetes objects of tests: those that cases write, and those of generated clusters.
package objects

import (
	_ "embed"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

// Fixture is the YAML of the objects that every case finds in the cluster.
//
//go:embed fixture.yaml
var Fixture string

// Fields is a YAML mapping. Objects stay untyped so that the server, not the test, fills in their defaults.
type Fields = map[string]any

// Object is a Kubernetes object, whose apiVersion may be left out.
type Object Fields

// Key tells objects apart.
type Key struct{ Kind, Namespace, Name string }

// Key gives the object's kind, namespace and name; one that is missing is empty.
func (o Object) Key() (key Key) {
	metadata, _ := o["metadata"].(Fields)
	key.Kind, _ = o["kind"].(string)
	key.Namespace, _ = metadata["namespace"].(string)
	key.Name, _ = metadata["name"].(string)
	return key
}

const separator = "\n---\n"

// Parse reads a stream of YAML documents.
func Parse(text string) ([]Object, error) {
	var list []Object
	for i, document := range strings.Split(text, separator) {
		var o Object
		if err := yaml.Unmarshal([]byte(document), &o); err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		if o == nil {
			continue
		}
		if key := o.Key(); key.Kind == "" || key.Name == "" {
			return nil, fmt.Errorf("document %d: an object needs a kind and a name", i+1)
		}
		list = append(list, o)
	}
	return list, nil
}

// Format writes objects as a stream of YAML documents.
func Format(list []Object) (string, error) {
	var documents []string
	for _, o := range list {
		document, err := yaml.Marshal(o)
		if err != nil {
			return "", err
		}
		documents = append(documents, strings.TrimSuffix(string(document), "\n"))
	}
	return strings.Join(documents, separator) + "\n", nil
}
