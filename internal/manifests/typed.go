package manifests

import (
	"bytes"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/patch"
)

// Typed is a pointer to one of Kubernetes' own types, with its kind set.
type Typed = patch.Object

// Plain gives an object as it would be written, without a status.
func Plain(typed Typed) (Object, error) {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	delete(object, "status")
	return object, err
}

// YAML writes objects as one manifest.
func YAML(objects []Typed) ([]byte, error) {
	documents := make([][]byte, len(objects))
	for i, typed := range objects {
		object, err := Plain(typed)
		if err != nil {
			return nil, err
		}
		if documents[i], err = yaml.Marshal(object); err != nil {
			return nil, err
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// typedObjects reads a manifest that one of the templates gave.
func typedObjects(manifest []byte) ([]Typed, error) {
	objects, err := Objects(manifest)
	if err != nil {
		return nil, err
	}
	all := make([]Typed, len(objects))
	for i, object := range objects {
		switch kind, _, _ := unstructured.NestedString(object, "kind"); kind {
		case "Service":
			all[i] = new(corev1.Service)
		case "ServiceAccount":
			all[i] = new(corev1.ServiceAccount)
		case "ConfigMap":
			all[i] = new(corev1.ConfigMap)
		case "DaemonSet":
			all[i] = new(appsv1.DaemonSet)
		default:
			return nil, fmt.Errorf("a template gave a %q", kind)
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func kind(apiVersion, kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: v1alpha1.Namespace, Labels: map[string]string{AppLabel: App}}
}

// First gives the first object of a type, or nil.
func First[T Typed](objects []Typed) (first T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			return typed
		}
	}
	return first
}
