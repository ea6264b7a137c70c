package facts

import (
	"context"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

func readResources(ctx context.Context, client *kube.Client, dns *survey.DNS) map[string]Try[*v1alpha1.CoreDNS] {
	resources := map[string]Try[*v1alpha1.CoreDNS]{}
	for _, w := range dns.Workloads {
		name := v1alpha1.ResourceOf(w)
		if _, read := resources[name]; name != "" && !read {
			resources[name] = try(kube.CoreDNS.Get(ctx, client, v1alpha1.Namespace, name))
		}
	}
	return resources
}
