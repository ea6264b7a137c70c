package keep

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

const (
	// keysAnnotation lists the labels and annotations that were wanted, so that they can go when they no longer are.
	keysAnnotation = v1alpha1.Group + "/metadata-keys"
	// restartedAt is how kubectl rollout restart works.
	restartedAt = "kubectl.kubernetes.io/restartedAt"
)

// fields is an object as JSON has it.
type fields = map[string]any

// contentOf leaves out what the API server and controllers write.
func contentOf(object client.Object) fields {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // Kubernetes' own types always convert.
	metadata, _ := content["metadata"].(fields)
	maps.DeleteFunc(metadata, func(key string, _ any) bool {
		return !slices.Contains([]string{"name", "namespace", "labels", "annotations", "ownerReferences"}, key)
	})
	for _, key := range []string{"apiVersion", "kind", "status"} {
		delete(content, key)
	}
	return content
}

// merge gives live with the wanted content in place of its own. Other people's labels and annotations stay.
func merge(wanted, live client.Object) (client.Object, error) {
	if Absent(live) {
		live = blank(wanted)
	}
	next, err := withContent(live, wanted)
	if err != nil {
		return nil, err
	}
	labelKeys, annotationKeys, _ := strings.Cut(live.GetAnnotations()[keysAnnotation], ";")
	next.SetLabels(overlay(live.GetLabels(), labelKeys, wanted.GetLabels()))
	next.GetLabels()[v1alpha1.ManagedByLabel] = v1alpha1.ManagedBy
	next.SetAnnotations(overlay(live.GetAnnotations(), annotationKeys, wanted.GetAnnotations()))
	next.GetAnnotations()[keysAnnotation] = keysOf(wanted.GetLabels()) + ";" + keysOf(wanted.GetAnnotations())
	// The kops operator made its resource the owner, so that to delete it took DNS away.
	next.SetOwnerReferences(slices.DeleteFunc(next.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == v1alpha1.Kind }))
	return next, nil
}

// withContent gives a copy of live in which each top-level field that source has, metadata aside, is source's.
func withContent(live, source client.Object) (client.Object, error) {
	whole, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	if err != nil {
		return nil, err
	}
	content := contentOf(source)
	delete(content, "metadata")
	maps.Copy(whole, content)
	next := blank(source)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(whole, next); err != nil {
		return nil, err
	}
	next.SetName(source.GetName())
	next.SetNamespace(source.GetNamespace())
	carryOver(next, live)
	return next, nil
}

// carryOver keeps what cannot change, or is not ours to choose.
func carryOver(next, live client.Object) {
	switch live := live.(type) {
	case *appsv1.Deployment:
		spec := &next.(*appsv1.Deployment).Spec
		if live.Spec.Selector != nil {
			spec.Selector = live.Spec.Selector
			spec.Template.Labels = labels.Merge(spec.Template.Labels, spec.Selector.MatchLabels)
		}
		keepRestart(&spec.Template, &live.Spec.Template)
	case *appsv1.DaemonSet:
		keepRestart(&next.(*appsv1.DaemonSet).Spec.Template, &live.Spec.Template)
	case *corev1.Service:
		spec := &next.(*corev1.Service).Spec
		if live.Spec.ClusterIP != "" && spec.IPFamilyPolicy == nil {
			spec.ClusterIP, spec.ClusterIPs = live.Spec.ClusterIP, live.Spec.ClusterIPs
			spec.IPFamilies, spec.IPFamilyPolicy = live.Spec.IPFamilies, live.Spec.IPFamilyPolicy
		}
		if spec.Type == corev1.ServiceTypeLoadBalancer && spec.LoadBalancerClass == nil {
			spec.LoadBalancerClass = live.Spec.LoadBalancerClass
		}
	}
}

func keepRestart(next, live *corev1.PodTemplateSpec) {
	if when, restarted := live.Annotations[restartedAt]; restarted {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, restartedAt, when)
	}
}

func overlay(live map[string]string, earlierKeys string, wanted map[string]string) map[string]string {
	all := labels.Merge(live, nil)
	for key := range strings.SplitSeq(earlierKeys, ",") {
		delete(all, key)
	}
	maps.Copy(all, wanted)
	return all
}

func keysOf(set map[string]string) string { return strings.Join(slices.Sorted(maps.Keys(set)), ",") }

// within reports whether whole has all that part has.
func within(part, whole any) bool {
	switch part := part.(type) {
	case fields:
		other, _ := whole.(fields)
		for key, value := range part {
			if !within(value, other[key]) {
				return false
			}
		}
		return true
	case []any:
		other, _ := whole.([]any)
		return slices.EqualFunc(part, other, within)
	}
	return part == nil || part == whole
}
