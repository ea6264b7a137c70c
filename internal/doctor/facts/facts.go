// Package facts gathers what there is to know about a live cluster's DNS. It only reads, and it judges nothing.
package facts

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

var errNotAsked = errors.New("not asked")

// Try is a fact, or why it could not be had.
type Try[T any] struct {
	Value T
	Err   error
}

func try[T any](value T, err error) Try[T] { return Try[T]{value, err} }

// Cluster is what was seen of a cluster.
type Cluster struct {
	*survey.DNS
	Now   time.Time
	Nodes Try[[]*survey.Node]
	// Lost names the nodes that have a DNS pod, and are not ready.
	Lost    map[string]bool
	Budgets Try[[]policyv1.PodDisruptionBudget]
	Configs map[*survey.Workload]Try[*Config]
	// Resources are the operator's, by name, for the workloads that it made.
	Resources map[string]Try[*v1alpha1.CoreDNS]

	PodCount, ServiceCount Try[int]
	// Holders has the NAMESPACE/NAME of each Service with port 53, by its cluster IPs.
	Holders map[netip.Addr]string
	// Names are some that the replicas ought to answer, the latest to change first.
	Names  Try[[]*Name]
	Visits []*Visit
}

// Options bound the work.
type Options struct {
	// Pods is the most replicas, and the most node agents, to visit.
	Pods int
	// Kubelets has every kubelet's settings read, and Outside has replicas asked for names that they forward.
	Kubelets, Outside bool
}

// Gather fails only if it cannot find the cluster's DNS. Any other failure is kept in the place of its fact.
func Gather(ctx context.Context, client *kube.Client, options Options) (*Cluster, error) {
	dns, err := survey.Find(ctx, client)
	if err != nil {
		return nil, err
	}
	c := &Cluster{DNS: dns, Now: time.Now()}
	var all sync.WaitGroup
	listNodes := sync.OnceFunc(func() { c.readNodes(ctx, client) })
	all.Go(func() {
		if listNodes(); options.Kubelets {
			survey.ReadKubelets(ctx, client, c.Nodes.Value)
		}
	})
	all.Go(func() { c.PodCount = try(kube.Pods.Count(ctx, client)) })
	all.Go(func() { c.Budgets = try(readBudgets(ctx, client, dns)) })
	all.Go(func() { c.Resources = readResources(ctx, client, dns) })
	all.Go(func() {
		c.Configs = readConfigs(ctx, client, dns)
		c.readServices(ctx, client)
		listNodes()
		c.visitPods(ctx, client, options)
	})
	all.Wait()
	return c, nil
}

func (c *Cluster) readNodes(ctx context.Context, client *kube.Client) {
	if c.Nodes = try(survey.ReadyNodes(ctx, client)); c.Nodes.Err != nil {
		return
	}
	c.Lost = map[string]bool{}
	for _, pod := range slices.Concat(c.Replicas, c.Agents) {
		c.Lost[pod.Spec.NodeName] = true
	}
	delete(c.Lost, "")
	for _, n := range c.Nodes.Value {
		delete(c.Lost, n.Name)
	}
}

func readBudgets(ctx context.Context, client *kube.Client, dns *survey.DNS) (all []policyv1.PodDisruptionBudget, err error) {
	read := map[string]bool{}
	for _, s := range dns.Services {
		if read[s.Namespace] {
			continue
		}
		read[s.Namespace] = true
		budgets, err := kube.Budgets.List(ctx, client, kube.Selection{Namespace: s.Namespace})
		if err != nil {
			return nil, err
		}
		all = append(all, budgets...)
	}
	return all, nil
}

// lastChange is to the second, and only as good as the API server's record of who wrote which field.
func lastChange(meta *metav1.ObjectMeta) time.Time {
	last := meta.CreationTimestamp.Time
	for _, entry := range meta.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
