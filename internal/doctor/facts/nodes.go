package facts

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keeldns/keeldns/internal/kube"
)

// kubeletPatience keeps a few hung nodes from holding up the rest.
const kubeletPatience = 10 * time.Second

// Node is a node that is ready. The others run no pod that counts.
type Node struct {
	Name     string
	Labels   map[string]string
	Taints   []corev1.Taint
	Cordoned bool
	Kubelet  Try[Kubelet]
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
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

type condition struct {
	Type   corev1.NodeConditionType `json:"type"`
	Status corev1.ConditionStatus   `json:"status"`
}

func readNodes(ctx context.Context, client *kube.Client, kubelets bool) (nodes []*Node, err error) {
	err = kube.Resource[slimNode](kube.Nodes).Each(ctx, client, kube.Selection{}, func(n slimNode) {
		if slices.Contains(n.Status.Conditions, condition{corev1.NodeReady, corev1.ConditionTrue}) {
			nodes = append(nodes, &Node{n.Metadata.Name, n.Metadata.Labels, n.Spec.Taints, n.Spec.Unschedulable, Try[Kubelet]{Err: errNotAsked}})
		}
	})
	if err != nil {
		return nil, err
	}
	if kubelets {
		readKubelets(ctx, client, nodes)
	}
	return nodes, nil
}

// readKubelets stops at the first refusal, so as not to leave one for each node in the audit log.
func readKubelets(ctx context.Context, client *kube.Client, nodes []*Node) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	each(nodes, func(n *Node) {
		if n.Kubelet = try(readKubelet(ctx, client, n.Name)); apierrors.IsForbidden(n.Kubelet.Err) {
			stop(n.Kubelet.Err)
		}
		if n.Kubelet.Err != nil && ctx.Err() != nil {
			n.Kubelet.Err = context.Cause(ctx)
		}
	})
}

func readKubelet(ctx context.Context, client *kube.Client, node string) (Kubelet, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeletPatience)
	defer cancel()
	result := client.Request(http.MethodGet).AbsPath(kube.Nodes.Prefix).Resource(kube.Nodes.Plural).Name(node).SubResource("proxy").Suffix("configz").Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return Kubelet{}, result.Error()
	}
	var page struct {
		Config *Kubelet `json:"kubeletconfig"`
	}
	if json.Unmarshal(body, &page) != nil || page.Config == nil {
		return Kubelet{}, errors.New("its /configz is not a kubelet's")
	}
	return *page.Config, nil
}
