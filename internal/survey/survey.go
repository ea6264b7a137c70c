// Package survey finds a cluster's DNS, whoever installed it: its Services, workloads, pods and their files, and
// the nodes whose kubelets point at it. It only reads.
package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/kubestate"
)

// Outside kube-system, DNS is known by the labels that kubeadm, k3s, the charts and node-cache's manifest give it.
// A chart's k8s-app can be overridden, and its kubernetes.io/name cannot.
var apps = []string{"kube-dns", "coredns", "keeldns"}

const (
	byName  = "kubernetes.io/name in (CoreDNS,KubeDNS)"
	byAgent = "k8s-app=node-local-dns"
)

// ErrNoDNS says that a cluster has neither a DNS Service nor a node agent.
var ErrNoDNS = errors.New("found no cluster DNS: no Service in kube-system has port 53, and none elsewhere is labelled k8s-app=kube-dns or coredns")

// DNS is what serves a cluster's names.
type DNS struct {
	// Services lead to the central replicas. The first is the one that pods are most likely to ask.
	Services []*corev1.Service
	// Workloads has those with no replicas too, such as kubeadm's while keeldns runs beside it.
	Workloads []*Workload
	// Replicas and Agents have every pod that has not ended, ready or not, by namespace and name.
	Replicas, Agents []*Pod
	// Narrowed is the refusal that kept the search to kube-system, or nil.
	Narrowed error
}

// Find looks in kube-system, and in whichever namespace has a Service or DaemonSet that is labelled as cluster DNS.
// It needs to list services, deployments, daemonsets and pods there.
func Find(ctx context.Context, client *kube.Client) (*DNS, error) {
	f := finder{client: client, services: map[string]*corev1.Service{}, pods: map[string]*corev1.Pod{}}
	for _, step := range []func(context.Context) error{f.findServices, f.findWorkloads, f.findPods} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	dns := Assemble(slices.Collect(maps.Values(f.services)), f.workloads, slices.Collect(maps.Values(f.pods)))
	if dns.Narrowed = f.narrowed; len(dns.Services)+len(dns.Workloads) == 0 {
		return nil, errors.Join(ErrNoDNS, f.narrowed)
	}
	return dns, nil
}

type finder struct {
	client    *kube.Client
	narrowed  error
	services  map[string]*corev1.Service
	workloads []*Workload
	pods      map[string]*corev1.Pod
}

func (f *finder) findServices(ctx context.Context) error {
	byApp := "k8s-app in (" + strings.Join(apps, ",") + ")"
	for _, where := range []kube.Selection{{Namespace: metav1.NamespaceSystem}, {Labels: byApp, Cached: true}, {Labels: byName, Cached: true}} {
		err := kube.Services.Each(ctx, f.client, where, func(s corev1.Service) {
			if len(s.Spec.Selector) > 0 && slices.ContainsFunc(s.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == Port }) {
				f.services[Name(&s)] = &s
			}
		})
		if err := f.excuse(where, err); err != nil {
			return fmt.Errorf("listing Services: %w", err)
		}
	}
	// kube-system may also hold a DNS server for other clients, which counts only if there is nothing better.
	if slices.ContainsFunc(slices.Collect(maps.Values(f.services)), isLabelled) {
		maps.DeleteFunc(f.services, func(_ string, s *corev1.Service) bool { return !isLabelled(s) })
	}
	return nil
}

func isLabelled(s *corev1.Service) bool {
	return rank(s) < unmarked || s.Labels["kubernetes.io/name"] == "CoreDNS" ||
		slices.Contains(apps, s.Labels["k8s-app"]) || slices.Contains(apps, s.Spec.Selector["k8s-app"])
}

func (f *finder) findWorkloads(ctx context.Context) error {
	namespaces := map[string]bool{metav1.NamespaceSystem: true}
	for _, s := range f.services {
		namespaces[s.Namespace] = true
	}
	services := slices.Collect(maps.Values(f.services))
	keep := func(w *Workload) {
		if w.Agent || slices.ContainsFunc(services, w.Behind) {
			f.workloads = append(f.workloads, w)
		}
	}
	// All are listed, since a Service selects by the pods' labels, which their owner need not have.
	for namespace := range namespaces {
		where := kube.Selection{Namespace: namespace}
		if err := kube.Deployments.Each(ctx, f.client, where, func(d appsv1.Deployment) { keep(OfDeployment(&d)) }); err != nil {
			return fmt.Errorf("listing Deployments: %w", err)
		}
		if err := kube.DaemonSets.Each(ctx, f.client, where, func(d appsv1.DaemonSet) { keep(OfDaemonSet(&d)) }); err != nil {
			return fmt.Errorf("listing DaemonSets: %w", err)
		}
	}
	elsewhere := kube.Selection{Labels: byAgent, Cached: true}
	err := kube.DaemonSets.Each(ctx, f.client, elsewhere, func(d appsv1.DaemonSet) {
		if !namespaces[d.Namespace] {
			keep(OfDaemonSet(&d))
		}
	})
	if err := f.excuse(elsewhere, err); err != nil {
		return fmt.Errorf("listing DaemonSets: %w", err)
	}
	return nil
}

func (f *finder) findPods(ctx context.Context) error {
	selections := map[kube.Selection]bool{}
	for _, s := range f.services {
		selections[kube.Selection{Namespace: s.Namespace, Labels: labels.Set(s.Spec.Selector).String()}] = true
	}
	for _, w := range f.workloads {
		if w.Agent {
			selections[kube.Selection{Namespace: w.Namespace, Labels: metav1.FormatLabelSelector(w.Selector)}] = true
		}
	}
	var (
		listing errgroup.Group
		mu      sync.Mutex
	)
	for where := range selections {
		listing.Go(func() error {
			return kube.Pods.Each(ctx, f.client, where, func(p corev1.Pod) {
				mu.Lock()
				defer mu.Unlock()
				p.ManagedFields = nil
				f.pods[Name(&p)] = &p
			})
		})
	}
	if err := listing.Wait(); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	return nil
}

// excuse lets a user who may read only kube-system go on with that.
func (f *finder) excuse(where kube.Selection, err error) error {
	if where.Namespace == "" && apierrors.IsForbidden(err) {
		f.narrowed = cmp.Or(f.narrowed, err)
		return nil
	}
	return err
}

// Assemble orders objects, and gives each pod to its workload.
func Assemble(services []*corev1.Service, workloads []*Workload, pods []*corev1.Pod) *DNS {
	slices.SortFunc(services, func(a, b *corev1.Service) int { return cmp.Or(rank(a)-rank(b), byNames(a, b)) })
	slices.SortFunc(workloads, byNames)
	slices.SortFunc(pods, byNames)
	dns := &DNS{Services: services, Workloads: workloads}
	for _, object := range pods {
		if kubestate.Ended(object) {
			continue
		}
		pod := &Pod{Pod: object, Program: ProgramOf(&object.Spec)}
		if i := slices.IndexFunc(workloads, pod.belongsTo); i >= 0 {
			pod.Workload, workloads[i].Pods = workloads[i], append(workloads[i].Pods, pod)
		}
		if pod.Agent {
			dns.Agents = append(dns.Agents, pod)
		} else if i := slices.IndexFunc(services, pod.Behind); i >= 0 {
			pod.DNSPort = targetPort(services[i], pod.Container)
			dns.Replicas = append(dns.Replicas, pod)
		}
	}
	return dns
}

// The ranks of Services.
const (
	usual = iota
	marked
	unmarked
)

func rank(s *corev1.Service) int {
	switch {
	case s.Namespace == metav1.NamespaceSystem && s.Name == "kube-dns":
		return usual
	case s.Labels["kubernetes.io/cluster-service"] == "true":
		return marked
	}
	return unmarked
}

func byNames[T metav1.Object](a, b T) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// HelmRelease names the release that owns an object, if one does.
func HelmRelease(object metav1.Object) string {
	return object.GetAnnotations()["meta.helm.sh/release-name"]
}

// Name is an object's NAMESPACE/NAME.
func Name(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
