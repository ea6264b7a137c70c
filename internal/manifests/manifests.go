// Package manifests turns a CoreDNS resource into Kubernetes objects. It is pure: it reads nothing and asks no cluster.
//
// The node agent's objects are templates, since they are also published, with their comments, for people to edit.
package manifests

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"
)

//go:embed templates
var templates embed.FS

// Object is a Kubernetes object, in the form that unstructured.Unstructured holds.
type Object = map[string]any

// Objects splits a manifest of this package.
func Objects(manifest []byte) (objects []Object, err error) {
	for document := range bytes.SplitSeq(manifest, []byte("\n---\n")) {
		var object Object
		if err := yaml.Unmarshal(document, &object); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

func render[T any](name string, data T) ([]byte, error) {
	t, err := template.New("").Funcs(template.FuncMap{"json": asJSON, "indent": indent}).ParseFS(templates, "templates/*")
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := t.ExecuteTemplate(&text, name, data); err != nil {
		return nil, fmt.Errorf("rendering %s: %w", name, err)
	}
	return text.Bytes(), nil
}

// asJSON writes a value on one line, so that no text of a user's can be read as more YAML.
func asJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

func indent(spaces int, text string) string {
	margin := strings.Repeat(" ", spaces)
	return margin + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n"+margin)
}
