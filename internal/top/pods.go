package top

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/keeldns/keeldns/internal/fleet"
	"github.com/keeldns/keeldns/internal/kube"
)

// relistAfter is the pause after a failure, as for a user who may list pods but not watch them.
const relistAfter = 30 * time.Second

// holder is who has an address: a pod, or with only Node set, a node.
type holder struct{ Namespace, Pod, Owner, Node string }

// directory names the clients. It reads the pods with the user's rights, so that the servers need none.
type directory struct {
	mu         sync.Mutex
	holders    map[netip.Addr]holder
	namespaces map[string]bool
	// trouble is why there are no names, if so.
	trouble error
}

func newDirectory() *directory {
	return &directory{holders: map[netip.Addr]holder{}, namespaces: map[string]bool{}}
}

// podFields is the little of a pod that is needed.
type podFields struct {
	Metadata struct {
		Name, Namespace, ResourceVersion string
		Labels                           map[string]string
		OwnerReferences                  []metav1.OwnerReference
	}
	Spec struct {
		NodeName    string
		HostNetwork bool
	}
	Status struct {
		Phase  corev1.PodPhase
		PodIPs []corev1.PodIP
	}
}

// add keeps a pod until another has its address, so that one which has just gone still has its name.
func (d *directory) add(p podFields) {
	h := holder{p.Metadata.Namespace, p.Metadata.Name, p.owner(), p.Spec.NodeName}
	if p.Spec.HostNetwork {
		h = holder{Node: p.Spec.NodeName}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.namespaces[p.Metadata.Namespace] = true
	for _, ip := range p.Status.PodIPs {
		for _, address := range fleet.Addresses(ip.IP) {
			if _, taken := d.holders[address]; !taken || p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed {
				d.holders[address] = h
			}
		}
	}
}

// owner names a pod's controller as kubectl does, and looks through a Deployment's ReplicaSet.
func (p podFields) owner() string {
	controller := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: p.Metadata.OwnerReferences})
	if controller == nil {
		return p.Metadata.Name
	}
	if name, ok := strings.CutSuffix(controller.Name, "-"+p.Metadata.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); ok {
		return "deployment/" + name
	}
	return strings.ToLower(controller.Kind) + "/" + controller.Name
}

// follow keeps the directory current until ctx ends. It calls listed after each attempt at a list.
func (d *directory) follow(ctx context.Context, client *kube.Client, namespace string, listed func()) {
	request := func() *rest.Request {
		return client.Request(http.MethodGet).AbsPath(kube.Pods.Prefix).NamespaceIfScoped(namespace, namespace != "").Resource(kube.Pods.Plural)
	}
	for ctx.Err() == nil {
		// The watch starts from before the list, and so at worst repeats some changes.
		var start metav1.List
		text, _ := request().Param("limit", "1").DoRaw(ctx) // The list reports a failure, in the API server's own words.
		_ = json.Unmarshal(text, &start)
		err := kube.Resource[podFields](kube.Pods).Each(ctx, client, kube.Selection{Namespace: namespace}, d.add)
		d.mu.Lock()
		d.trouble = err
		d.mu.Unlock()
		listed()
		for version := start.ResourceVersion; err == nil && sleep(ctx, 100*time.Millisecond); {
			version, err = d.watch(ctx, request(), version)
		}
		sleep(ctx, relistAfter)
	}
}

// watch returns the version from which to go on.
func (d *directory) watch(ctx context.Context, request *rest.Request, version string) (string, error) {
	stream, err := request.Param("watch", "true").Param("resourceVersion", version).Param("allowWatchBookmarks", "true").Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType
			Object json.RawMessage
		}
		if events.Decode(&event) != nil {
			return version, ctx.Err() // Every watch ends within a minute.
		}
		var pod podFields
		if event.Type == watch.Error || json.Unmarshal(event.Object, &pod) != nil {
			return "", fmt.Errorf("watching pods: %s", event.Object)
		}
		if version = pod.Metadata.ResourceVersion; event.Type == watch.Added || event.Type == watch.Modified {
			d.add(pod)
		}
	}
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
