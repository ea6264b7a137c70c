package survey

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/kubestate"
)

// kubeletPatience keeps a few hung nodes from holding up the rest.
const kubeletPatience = 10 * time.Second

var errNotAsked = errors.New("not asked")

// Node is a node that is ready. The others run no pod that counts.
type Node struct {
	Name     string
	Labels   map[string]string
	Taints   []corev1.Taint
	Cordoned bool
	// Kubelet is empty, and KubeletErr says why, unless ReadKubelets has read it.
	Kubelet    Kubelet
	KubeletErr error
}

// Kubelet is what a running kubelet writes into its pods' resolv.conf, from its flags and its file together.
type Kubelet struct {
	ClusterDNS    []string `json:"clusterDNS"`
	ClusterDomain string   `json:"clusterDomain"`
}

// slimNode leaves out the list of images, which is most of a Node.
type slimNode struct {
	Metadata struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec   corev1.NodeSpec `json:"spec"`
	Status struct {
		Conditions []corev1.NodeCondition `json:"conditions"`
	} `json:"status"`
}

// ReadyNodes lists them, by name.
func ReadyNodes(ctx context.Context, client *kube.Client) (nodes []*Node, err error) {
	err = kube.Resource[slimNode](kube.Nodes).Each(ctx, client, kube.Selection{}, func(n slimNode) {
		if kubestate.NodeReady(n.Status.Conditions) {
			nodes = append(nodes, &Node{Name: n.Metadata.Name, Labels: n.Metadata.Labels, Taints: n.Spec.Taints, Cordoned: n.Spec.Unschedulable, KubeletErr: errNotAsked})
		}
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

// ReadKubelets stops at the first refusal, so as not to leave one for each node in the audit log.
func ReadKubelets(ctx context.Context, client *kube.Client, nodes []*Node) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	Each(nodes, func(n *Node) {
		if n.Kubelet, n.KubeletErr = ReadKubelet(ctx, client, n.Name); apierrors.IsForbidden(n.KubeletErr) {
			stop(n.KubeletErr)
		}
		if n.KubeletErr != nil && ctx.Err() != nil {
			n.KubeletErr = context.Cause(ctx)
		}
	})
}

// ReadKubelet needs the right to get nodes/proxy.
func ReadKubelet(ctx context.Context, client *kube.Client, node string) (Kubelet, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeletPatience)
	defer cancel()
	body, err := kube.Body(ctx, kube.Nodes.Request(client, http.MethodGet, "").Name(node).SubResource("proxy").Suffix("configz"))
	if err != nil {
		return Kubelet{}, err
	}
	var page struct {
		Config *Kubelet `json:"kubeletconfig"`
	}
	if json.Unmarshal(body, &page) != nil || page.Config == nil {
		return Kubelet{}, errors.New("its /configz is not a kubelet's")
	}
	return *page.Config, nil
}

// Each calls do for as many items at a time as one user may fairly have requests under way.
func Each[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(32)
	for _, item := range items {
		group.Go(func() error { do(item); return nil })
	}
	_ = group.Wait() // None fails.
}
