package follow

import (
	"context"
	"iter"
	"maps"
	"reflect"
	"slices"
	"sync"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/internal/autoscale"
	"github.com/keeldns/keeldns/internal/kubestate"
)

// pageSize keeps a page of Nodes, which list their images, near a MiB.
const pageSize = 40

// Nodes knows a little about every node: a few hundred bytes of each.
type Nodes struct {
	*Stream
	// tried is closed once the first list has succeeded or failed.
	tried chan struct{}

	mu sync.Mutex
	// all is nil until a list has succeeded.
	all map[string]node
}

type node struct {
	// labels are keys and values in turn. Most are the same on every node.
	labels          []unique.Handle[string]
	taints          []corev1.Taint
	milliCores      int64
	ready, cordoned bool
}

func shrink(full *corev1.Node) node {
	n := node{taints: full.Spec.Taints, milliCores: full.Status.Allocatable.Cpu().MilliValue(), cordoned: full.Spec.Unschedulable}
	n.ready = kubestate.NodeReady(full.Status.Conditions)
	n.labels = make([]unique.Handle[string], 0, 2*len(full.Labels))
	for _, key := range slices.Sorted(maps.Keys(full.Labels)) {
		n.labels = append(n.labels, unique.Make(key), unique.Make(full.Labels[key]))
	}
	return n
}

func (n node) labelSet() labels.Set {
	set := make(labels.Set, len(n.labels)/2)
	for pair := range slices.Chunk(n.labels, 2) {
		set[pair[0].Value()] = pair[1].Value()
	}
	return set
}

// NewNodes calls notify when something that it keeps changes, which a heartbeat does not.
func NewNodes(c client.WithWatch, notify func()) *Nodes {
	n := &Nodes{tried: make(chan struct{})}
	tried := sync.OnceFunc(func() { close(n.tried) })
	n.Stream = &Stream{client: c, notify: notify, handle: n.handle, empty: func() client.ObjectList { return new(corev1.NodeList) }}
	n.start = func(ctx context.Context) (string, error) {
		defer tried()
		return n.list(ctx)
	}
	return n
}

func (n *Nodes) list(ctx context.Context) (string, error) {
	all := map[string]node{}
	for next := ""; ; {
		var page corev1.NodeList
		if err := n.client.List(ctx, &page, client.Limit(pageSize), client.Continue(next)); err != nil {
			return "", err
		}
		for i := range page.Items {
			all[page.Items[i].Name] = shrink(&page.Items[i])
		}
		if next = page.Continue; next == "" {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.all = all
			return page.ResourceVersion, nil
		}
	}
}

func (n *Nodes) handle(event watch.EventType, object client.Object) {
	n.mu.Lock()
	defer n.mu.Unlock()
	name := object.GetName()
	switch now := shrink(object.(*corev1.Node)); {
	case event == watch.Deleted:
		delete(n.all, name)
	case reflect.DeepEqual(n.all[name], now):
		return
	default:
		n.all[name] = now
	}
	n.notify()
}

// Known waits for the first list, and reports whether any has succeeded.
func (n *Nodes) Known(ctx context.Context) bool {
	select {
	case <-ctx.Done():
	case <-n.tried:
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.all != nil
}

// Size counts the nodes that are ready and not cordoned, or all of them.
func (n *Nodes) Size(all bool) (size autoscale.Size) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, node := range n.all {
		if all || node.ready && !node.cordoned {
			size.Add(node.milliCores)
		}
	}
	return size
}

// Down names the nodes that are not ready.
func (n *Nodes) Down() map[string]bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	down := map[string]bool{}
	for name, node := range n.all {
		if !node.ready {
			down[name] = true
		}
	}
	return down
}

// CountDown is the number of nodes that are not ready, among those with some labels.
func (n *Nodes) CountDown(among labels.Set) (down int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, node := range n.all {
		if !node.ready && among.AsSelectorPreValidated().Matches(node.labelSet()) {
			down++
		}
	}
	return down
}

// Open gives the nodes that take new pods, each with only its name, labels and taints. The loop must not call Nodes.
func (n *Nodes) Open() iter.Seq[*corev1.Node] {
	return func(yield func(*corev1.Node) bool) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for name, node := range n.all {
			if !node.ready || node.cordoned {
				continue
			}
			open := &corev1.Node{Spec: corev1.NodeSpec{Taints: node.taints}}
			open.Name, open.Labels = name, node.labelSet()
			if !yield(open) {
				return
			}
		}
	}
}
