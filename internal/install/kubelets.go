package install

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/autoscale"
	"github.com/keeldns/keeldns/internal/kube"
)

const (
	kubeletsAtOnce  = 32
	kubeletPatience = 5 * time.Second
)

// kubelet is what a node gives its pods as their first nameserver, or why that is not known.
type kubelet struct {
	node, nameserver string
	err              error
}

// kubelets asks the nodes that are ready.
func (s *Session) kubelets(ctx context.Context) (all []kubelet, err error) {
	err = kube.Nodes.Each(ctx, s.client, kube.Selection{}, func(node corev1.Node) {
		if node.Spec.Unschedulable = false; autoscale.Counts(&node, false) { // A cordoned node still has pods.
			all = append(all, kubelet{node: node.Name})
		}
	})
	var (
		asking sync.WaitGroup
		turns  = make(chan struct{}, kubeletsAtOnce)
	)
	for i := range all {
		turns <- struct{}{}
		asking.Go(func() {
			all[i].nameserver, all[i].err = s.nameserverOf(ctx, all[i].node)
			<-turns
		})
	}
	asking.Wait()
	return all, err
}

func (s *Session) nameserverOf(ctx context.Context, node string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeletPatience)
	defer cancel()
	result := s.client.Request(http.MethodGet).AbsPath("/api/v1/nodes", node, "proxy/configz").Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return "", result.Error()
	}
	var settings struct{ KubeletConfig struct{ ClusterDNS []string } }
	if err := json.Unmarshal(body, &settings); err != nil || len(settings.KubeletConfig.ClusterDNS) == 0 {
		return "", err
	}
	return settings.KubeletConfig.ClusterDNS[0], nil
}

// some names a few, and counts the rest.
func some(names []string) string {
	const few = 3
	slices.Sort(names)
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
