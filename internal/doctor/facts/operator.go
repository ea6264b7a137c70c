package facts

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

// ResourceOf names the CoreDNS resource from which the operator keeps an object in shape, if it does.
func ResourceOf(object metav1.Object) string {
	if labels := object.GetLabels(); labels[v1alpha1.ManagedByLabel] == v1alpha1.ManagedBy {
		return labels[v1alpha1.ResourceLabel]
	}
	return ""
}

func readResources(ctx context.Context, client *kube.Client, dns *survey.DNS) map[string]Try[*v1alpha1.CoreDNS] {
	resources := map[string]Try[*v1alpha1.CoreDNS]{}
	kind := kube.Resource[v1alpha1.CoreDNS]{Prefix: "/apis/" + v1alpha1.APIVersion, Plural: v1alpha1.Plural}
	for _, w := range dns.Workloads {
		name := ResourceOf(w)
		if _, read := resources[name]; name != "" && !read {
			resources[name] = try(kind.Get(ctx, client, v1alpha1.Namespace, name))
		}
	}
	return resources
}
