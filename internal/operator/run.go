// Package operator keeps a cluster's DNS as its CoreDNS resource describes it.
//
// Each pass reads the cluster afresh, acts on what the resource's status has recorded, and then records what comes next.
// So nothing that matters lives only in memory, and the process may end at any step. Watches only say when to look.
package operator

import (
	"context"
	"errors"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/channel"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/follow"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

const (
	leaseName = "coredns-operator"
	// settle lets a burst of changes end before a pass reads them.
	settle = 150 * time.Millisecond
	// passTimeout ends a pass that waits for an API server that has gone silent.
	passTimeout = 2 * time.Minute
)

// Options are the operator's flags.
type Options struct {
	// Image is the operator's own, which is also keeldns's.
	Image                string
	Channels             channel.Channels
	Registry, PullSecret string
	// ReconcileRBAC has it keep the DNS server's ClusterRole and binding too.
	ReconcileRBAC bool

	LeaderElection bool
	// LeaseNamespace is the pod's own by default.
	LeaseNamespace                string
	MetricsAddress, HealthAddress string
}

var (
	resourceKind   = schema.GroupVersionKind{Group: v1alpha1.Group, Version: v1alpha1.Version, Kind: v1alpha1.Kind}
	configMapKind  = corev1.SchemeGroupVersion.WithKind("ConfigMap")
	serviceKind    = corev1.SchemeGroupVersion.WithKind("Service")
	accountKind    = corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	podKind        = corev1.SchemeGroupVersion.WithKind("Pod")
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	daemonSetKind  = appsv1.SchemeGroupVersion.WithKind("DaemonSet")
	budgetKind     = policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget")
	roleKind       = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
	bindingKind    = rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding")
)

// Run operates until the context ends, or the lease is lost.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	scheme := runtime.NewScheme()
	err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme),
		policyv1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), autoscalingv2.AddToScheme(scheme))
	if err != nil {
		return err
	}
	m, err := manager.New(config, manager.Options{
		Scheme:         scheme,
		LeaderElection: options.LeaderElection, LeaderElectionID: leaseName, LeaderElectionNamespace: options.LeaseNamespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.HealthAddress,
	})
	if err != nil {
		return err
	}
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: knownKinds(), HTTPClient: m.GetHTTPClient(), FieldOwner: v1alpha1.ManagedBy})
	if err != nil {
		return err
	}
	o := &operator{Options: options, client: c, keeper: keep.New(c), gauges: newGauges(metrics.Registry)}
	loop, err := controller.New("coredns", m, controller.Options{
		Reconciler: o, ReconciliationTimeout: passTimeout,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](settle, restInterval),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(loop.Watch(source.Func(o.watch)), m.AddHealthzCheck("ping", healthz.Ping), m.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	return m.Start(ctx)
}

// knownKinds spares discovery, whose answer can be larger than all else that the operator holds.
func knownKinds() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []schema.GroupVersionKind{
		configMapKind, serviceKind, accountKind, podKind, deploymentKind, daemonSetKind, budgetKind,
		corev1.SchemeGroupVersion.WithKind("Event"), autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"),
	} {
		mapper.Add(kind, meta.RESTScopeNamespace)
	}
	for _, kind := range []schema.GroupVersionKind{roleKind, bindingKind, corev1.SchemeGroupVersion.WithKind("Node")} {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	plural := resourceKind.GroupVersion().WithResource(v1alpha1.Plural)
	mapper.AddSpecific(resourceKind, plural, plural, meta.RESTScopeNamespace)
	return mapper
}

// watch starts the streams. Whatever changes, the work is the same: one pass.
func (o *operator) watch(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	notify := func() { queue.AddAfter(reconcile.Request{}, settle) }
	all := func(client.Object) bool { return true }
	replicas := func(pod client.Object) bool {
		// This cannot wait for a pass, which may be waiting for a replica. If it fails, the next pass tries again.
		_ = o.withdraw(ctx, pod)
		return true
	}
	// Every name that the operator writes has these letters. Others are seen by the next pass at rest.
	aboutDNS := func(object client.Object) bool { return strings.Contains(object.GetName(), "dns") }

	o.nodes = follow.NewNodes(o.client, notify)
	o.streams = []*follow.Stream{
		o.nodes.Stream,
		follow.Changes(o.client, resourceKind, all, notify),
		follow.Changes(o.client, podKind, replicas, notify, inSystem, replicaLabel()),
	}
	for _, kind := range []schema.GroupVersionKind{configMapKind, serviceKind, accountKind, deploymentKind, daemonSetKind, budgetKind} {
		o.streams = append(o.streams, follow.Changes(o.client, kind, aboutDNS, notify, inSystem))
	}
	if o.ReconcileRBAC {
		for _, kind := range []schema.GroupVersionKind{roleKind, bindingKind} {
			o.streams = append(o.streams, follow.Changes(o.client, kind, all, notify, client.MatchingFields{"metadata.name": manifests.RoleName}))
		}
	}
	for _, stream := range o.streams {
		go stream.Run(ctx)
	}
	notify()
	return nil
}
