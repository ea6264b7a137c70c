// Package patch applies a resource's patches to the objects that were rendered from it.
package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"
)

// Object is a pointer to an API type with its kind set, or to an Unstructured.
type Object interface {
	runtime.Object
	metav1.Object
}

// Apply merges each patch in turn, as kubectl patch would, into the object that has its apiVersion, kind, name and
// namespace. It replaces elements of the slice, and changes no object. missed describes the patches that matched none.
func Apply[O Object](objects []O, patches []runtime.RawExtension) (missed []string, err error) {
	targets := make([]target, len(objects))
	for i, object := range objects {
		targets[i] = targetOf(object)
	}
	for n, patch := range patches {
		wanted, err := parseTarget(patch.Raw)
		if err != nil {
			return nil, fmt.Errorf("patches[%d]: %w", n, err)
		}
		i := slices.Index(targets, wanted)
		if i < 0 {
			missed = append(missed, fmt.Sprintf("patches[%d] matches nothing: there is no %s%s", n, wanted, wanted.hint(targets)))
			continue
		}
		patched, err := merge(objects[i], patch.Raw)
		if err != nil {
			return nil, fmt.Errorf("patches[%d], for %s: %w", n, wanted, err)
		}
		objects[i] = patched
	}
	return missed, nil
}

func merge[O Object](object O, patch []byte) (patched O, err error) {
	defer func() {
		if recover() != nil { // strategicpatch compares merge keys without asking whether they can be compared.
			err = errors.New("an item of a list is named by something that is neither text nor a number")
		}
	}()
	typed, err := emptyOf(object.GetObjectKind().GroupVersionKind().Kind)
	if err != nil {
		return patched, err
	}
	original, err := json.Marshal(object)
	if err != nil {
		return patched, err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch, typed)
	if err != nil {
		return patched, err
	}
	unknown, err := strictjson.UnmarshalStrict(merged, typed)
	if err != nil || len(unknown) > 0 {
		return patched, errors.Join(append(unknown, err)...)
	}
	if targetOf(typed) != targetOf(object) {
		return patched, errors.New("a patch cannot delete its object")
	}
	patched = reflect.New(reflect.TypeOf(object).Elem()).Interface().(O)
	return patched, json.Unmarshal(merged, patched)
}

// emptyOf gives the type whose tags say how lists are merged.
func emptyOf(kind string) (Object, error) {
	for _, empty := range []Object{
		new(appsv1.Deployment), new(appsv1.DaemonSet), new(policyv1.PodDisruptionBudget),
		new(corev1.Service), new(corev1.ConfigMap), new(corev1.ServiceAccount),
		new(rbacv1.ClusterRole), new(rbacv1.ClusterRoleBinding), new(rbacv1.Role), new(rbacv1.RoleBinding),
	} {
		if reflect.TypeOf(empty).Elem().Name() == kind {
			return empty, nil
		}
	}
	return nil, fmt.Errorf("a %s cannot be patched", kind)
}
