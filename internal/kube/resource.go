package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

// pageSize is kubectl's.
const pageSize = "500"

// Resource is where the API keeps objects that decode into T. A T with few fields makes a long list cheap.
type Resource[T any] struct {
	// Prefix is /api/v1, or /apis/GROUP/VERSION.
	Prefix, Plural string
}

// The resources that several commands read.
var (
	Pods           = Resource[corev1.Pod]{"/api/v1", "pods"}
	Nodes          = Resource[corev1.Node]{"/api/v1", "nodes"}
	Services       = Resource[corev1.Service]{"/api/v1", "services"}
	ConfigMaps     = Resource[corev1.ConfigMap]{"/api/v1", "configmaps"}
	Deployments    = Resource[appsv1.Deployment]{"/apis/apps/v1", "deployments"}
	DaemonSets     = Resource[appsv1.DaemonSet]{"/apis/apps/v1", "daemonsets"}
	EndpointSlices = Resource[discoveryv1.EndpointSlice]{"/apis/discovery.k8s.io/v1", "endpointslices"}
	Budgets        = Resource[policyv1.PodDisruptionBudget]{"/apis/policy/v1", "poddisruptionbudgets"}
	CoreDNS        = Resource[v1alpha1.CoreDNS]{"/apis/" + v1alpha1.APIVersion, v1alpha1.Plural}
)

// Selection narrows a list. The zero value is everything, in every namespace.
type Selection struct {
	Namespace, Labels, Fields string
	// Cached takes the API server's own copy, which may be a moment behind and comes in one page. It is for finding a few
	// objects among many, all of which would otherwise be read from etcd and decoded.
	Cached bool
	// OnlyMetadata leaves out the rest of each object.
	OnlyMetadata bool
}

// Get reads one object. The namespace is empty for a kind that has none.
func (r Resource[T]) Get(ctx context.Context, c *Client, namespace, name string) (*T, error) {
	return decode[T](ctx, r.Request(c, http.MethodGet, namespace).Name(name))
}

// List reads objects.
func (r Resource[T]) List(ctx context.Context, c *Client, s Selection) (items []T, err error) {
	if err := r.Each(ctx, c, s, func(item T) { items = append(items, item) }); err != nil {
		return nil, err
	}
	return items, nil
}

// Each reads objects and holds only a page of them at a time.
func (r Resource[T]) Each(ctx context.Context, c *Client, s Selection, visit func(T)) error {
	for next := ""; ; {
		p, err := decode[page[T]](ctx, r.list(c, s).Param("continue", next))
		if err != nil {
			return err
		}
		for _, item := range p.Items {
			visit(item)
		}
		if next = p.Metadata.Continue; next == "" {
			return nil
		}
	}
}

// Count gives the number of objects in all namespaces, and reads only one of them.
func (r Resource[T]) Count(ctx context.Context, c *Client) (int, error) {
	p, err := decode[page[struct{}]](ctx, r.Request(c, http.MethodGet, "").Param("limit", "1"))
	switch {
	case err != nil:
		return 0, err
	case p.Metadata.Continue == "":
		return len(p.Items), nil
	case p.Metadata.RemainingItemCount == nil:
		return 0, fmt.Errorf("the API server does not say how many %s there are", r.Plural)
	}
	return len(p.Items) + int(*p.Metadata.RemainingItemCount), nil
}

type page[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

func (r Resource[T]) list(c *Client, s Selection) *rest.Request {
	request := r.Request(c, http.MethodGet, s.Namespace).Param("labelSelector", s.Labels).Param("fieldSelector", s.Fields)
	if s.OnlyMetadata {
		request.SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json")
	}
	if s.Cached {
		return request.Param("resourceVersion", "0")
	}
	return request.Param("limit", pageSize)
}

// Change is a patch. With types.ApplyPatchType it makes the object if need be, and wins any conflict.
type Change struct {
	Type types.PatchType
	Body []byte
	// Manager is the name under which the API server records the fields.
	Manager string
	DryRun  bool
}

// Patch changes an object, and gives what it became.
func (r Resource[T]) Patch(ctx context.Context, c *Client, namespace, name string, change Change) (*T, error) {
	request := r.Request(c, http.MethodPatch, namespace).Name(name).
		SetHeader("Content-Type", string(change.Type)).Param("fieldManager", change.Manager).Body(change.Body)
	if change.Type == types.ApplyPatchType {
		request.Param("force", "true")
	}
	if change.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return decode[T](ctx, request)
}

// Delete removes an object. What it owns goes after it.
func (r Resource[T]) Delete(ctx context.Context, c *Client, namespace, name string) error {
	return r.Request(c, http.MethodDelete, namespace).Name(name).
		Param("propagationPolicy", string(metav1.DeletePropagationBackground)).Do(ctx).Error()
}

// Request starts a request that no other method covers, such as one for a subresource.
func (r Resource[T]) Request(c *Client, verb, namespace string) *rest.Request {
	return c.Request(verb).AbsPath(r.Prefix).NamespaceIfScoped(namespace, namespace != "").Resource(r.Plural)
}

// Body sends a request, and gives the reply as it is.
func Body(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return nil, result.Error() // Unlike err, it has the API server's own words.
	}
	return body, nil
}

func decode[T any](ctx context.Context, request *rest.Request) (*T, error) {
	body, err := Body(ctx, request)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(body, value)
}
