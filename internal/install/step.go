package install

import (
	"context"
	"fmt"
	"path"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/terminal"
)

type verb string

const (
	create verb = "create"
	update verb = "update"
	keep   verb = "keep"
	remove verb = "delete"
)

// maxDetails keeps a new version of the CRD from filling the screen.
const maxDetails = 8

// ref names an object of any kind.
type ref struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

func refOf(object *unstructured.Unstructured) ref {
	return ref{object.GroupVersionKind(), object.GetNamespace(), object.GetName()}
}

func (r ref) String() string { return r.kind.Kind + " " + path.Join(r.namespace, r.name) }

func (r ref) resource() kube.Resource[unstructured.Unstructured] {
	plural, _ := meta.UnsafeGuessKindToResource(r.kind)
	if r.kind.Kind == v1alpha1.Kind {
		plural.Resource = v1alpha1.Plural
	}
	prefix := "/apis/"
	if r.kind.Group == "" {
		prefix = "/api/"
	}
	return kube.Resource[unstructured.Unstructured]{Prefix: prefix + r.kind.GroupVersion().String(), Plural: plural.Resource}
}

// step is what happens to one object.
type step struct {
	verb verb
	ref
	change  kube.Change
	details []string
}

func change[T any](kind types.PatchType, body T) kube.Change {
	return kube.Change{Type: kind, Body: mustJSON(body), Manager: manager}
}

// operation is a part of a JSON patch.
type operation[T any] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

// set puts a value in place of whatever is there, which no merge can do.
func set[T any](path string, value T) kube.Change {
	return change(types.JSONPatchType, []operation[T]{{"add", path, value}})
}

func (s *Session) show(steps []step) {
	styles := map[verb]terminal.Style{create: terminal.Green, update: terminal.Yellow, keep: terminal.Dim, remove: terminal.Red}
	for _, step := range steps {
		s.out.Line(styles[step.verb].Of("  %-7s ", step.verb), terminal.Plain.Of("%s", step.ref))
		for i, detail := range step.details {
			if i == maxDetails {
				s.out.Linef("            and %d more", len(step.details)-i)
				break
			}
			s.out.Linef("            %s", detail)
		}
	}
}

func (s *Session) take(ctx context.Context, steps ...step) (err error) {
	for _, step := range steps {
		switch step.verb {
		case create, update:
			_, err = step.resource().Patch(ctx, s.client, step.namespace, step.name, step.change)
		case remove:
			if step.kind.Kind == v1alpha1.Kind {
				err = s.deleteResource(ctx, step.ref)
			} else {
				err = ignoreNotFound(step.resource().Delete(ctx, s.client, step.namespace, step.name))
			}
		}
		if err != nil {
			return step.failed(err)
		}
	}
	return nil
}

func (s step) failed(err error) error {
	return fmt.Errorf("cannot %s %s: %w", s.verb, s.ref, err)
}
