package operator

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

const inSystem = client.InNamespace(v1alpha1.Namespace)

var ourLabel = client.MatchingLabels{v1alpha1.ManagedByLabel: v1alpha1.ManagedBy}

// replicaLabel selects the DNS pods, also those that have been withdrawn.
func replicaLabel() client.ListOption {
	either, _ := labels.NewRequirement(manifests.AppLabel, selection.In, []string{manifests.App, withdrawn})
	return client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*either)}
}

// world is the cluster as a pass found it. What is not there is nil.
type world struct {
	// deployments has coredns and keeldns.
	deployments map[string]*appsv1.Deployment
	config      *corev1.ConfigMap
	service     *corev1.Service
	account     *corev1.ServiceAccount
	autoscalers []autoscaler
	replicas    []*replica
	// blind says that pods may not be read. Then only the Service can be asked, and serviceFault is how that went.
	blind        bool
	serviceFault error
	trialPod     *corev1.Pod

	originals *keep.Originals
	// stock is the Deployment coredns as it was before the operator came.
	stock   *appsv1.Deployment
	kubeadm bool
}

func system(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: v1alpha1.Namespace, Name: name}
}

// need reads an object without which a pass cannot go on.
func need[T client.Object](p *pass, like T, ok *bool) T {
	live, err := keep.Get(p.ctx, p.client, like)
	*ok = p.must(err) && *ok
	return live
}

// observe reports whether it saw enough to act on.
func (p *pass) observe() bool {
	ok := p.observeDeployments()
	p.config = need(p, &corev1.ConfigMap{ObjectMeta: system(manifests.Name)}, &ok)
	p.service = need(p, &corev1.Service{ObjectMeta: system(manifests.ServiceName)}, &ok)
	p.account = need(p, &corev1.ServiceAccount{ObjectMeta: system(manifests.Name)}, &ok)
	p.kubeadm = need(p, &corev1.ConfigMap{ObjectMeta: system("kubeadm-config")}, &ok) != nil
	if !p.apiAddress.IsValid() {
		if api := need(p, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "kubernetes"}}, &ok); api != nil {
			p.apiAddress, _ = netip.ParseAddr(api.Spec.ClusterIP)
		}
	}
	p.lastConfig = cmp.Or(p.config, p.lastConfig)
	p.observePods()
	return ok && p.observeOriginals() && p.interrupted == nil
}

func (p *pass) observeDeployments() bool {
	var deployments appsv1.DeploymentList
	if !p.must(p.client.List(p.ctx, &deployments, inSystem)) {
		return false
	}
	p.deployments = map[string]*appsv1.Deployment{}
	for _, d := range deployments.Items {
		if d.Name == manifests.Name || d.Name == manifests.BesideName {
			p.deployments[d.Name] = &d
		} else if a, found := proportionalAutoscaler(&d); found {
			p.autoscalers = append(p.autoscalers, a)
		}
	}
	var horizontal autoscalingv2.HorizontalPodAutoscalerList
	p.can(p.client.List(p.ctx, &horizontal, inSystem))
	for _, h := range horizontal.Items {
		if a, found := horizontalAutoscaler(&h); found {
			p.autoscalers = append(p.autoscalers, a)
		}
	}
	return true
}

func (p *pass) observePods() {
	var pods corev1.PodList
	if p.blind = !p.can(p.client.List(p.ctx, &pods, inSystem, replicaLabel())); p.blind {
		return
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; !kubestate.Ended(pod) {
			p.replicas = append(p.replicas, &replica{Pod: pod})
		}
	}
	var err error
	p.trialPod, err = keep.Get(p.ctx, p.client, &corev1.Pod{ObjectMeta: system(trialName)})
	p.can(err)
}

func (p *pass) observeOriginals() bool {
	var err error
	if p.originals, err = p.keeper.Originals(p.ctx); !p.must(err) {
		return false
	}
	if p.stock, err = keep.Original(p.originals, &appsv1.Deployment{ObjectMeta: system(manifests.Name)}); !p.must(err) {
		return false
	}
	if live := p.deployments[manifests.Name]; live != nil && !keep.Ours(live) && (p.stock == nil || p.untouched()) {
		p.stock = live
	}
	return true
}

// untouched reports whether none of the replicas are, or are about to be, the operator's.
func (p *pass) untouched() bool {
	live := p.deployments[manifests.Name]
	return p.status.Revision == "" && p.status.Rollout == nil && p.deployments[manifests.BesideName] == nil && (live == nil || !keep.Ours(live))
}

// obstacle describes DNS that cannot be taken over without a gap, or given back. It is empty if there is none.
func (p *pass) obstacle() string {
	stock := p.deployments[manifests.Name]
	switch {
	case !p.untouched():
	case p.service != nil && !keep.Ours(p.service) && !maps.Equal(p.service.Spec.Selector, map[string]string{manifests.AppLabel: manifests.App}):
		return "the Service kube-dns selects its pods by other labels than k8s-app=kube-dns"
	case scaleOf(stock) > 0 && stock.Spec.Template.Labels[manifests.AppLabel] != manifests.App:
		return "the pods of the Deployment coredns lack the label k8s-app=kube-dns"
	case scaleOf(stock) > 0 && p.service == nil:
		return "the Deployment coredns serves through a Service that is not called kube-dns"
	case stock == nil && slices.ContainsFunc(p.replicas, (*replica).ready):
		return "DNS is served by a workload that is not the Deployment coredns"
	}
	return ""
}

// foreign lists the objects that a take-over changes. They are saved in one write, since the kops manifest has no right
// to a second.
func (p *pass) foreign() []client.Object {
	return []client.Object{p.deployments[manifests.Name], p.config, p.service, p.account}
}

// beside reports whether the name coredns is somebody else's. The kops operator's Deployment, and one from keeldns render,
// are this operator's to go on with.
func (p *pass) beside() bool {
	return p.kubeadm || p.deployments[manifests.BesideName] != nil || p.stock != nil && p.stock.Labels[v1alpha1.ResourceLabel] == ""
}

// scaleOf is the number of replicas that a Deployment, which may be nil, has been asked for.
func scaleOf(d *appsv1.Deployment) int32 {
	if d == nil || d.Spec.Replicas == nil {
		return 0
	}
	return *d.Spec.Replicas
}
