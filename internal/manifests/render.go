package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/autoscale"
	"github.com/keeldns/keeldns/internal/channel"
	"github.com/keeldns/keeldns/internal/dnsname"
	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/patch"
)

// The names that kubeadm and the kops operator use, and that dashboards and scripts therefore know.
const (
	// Name is that of the Deployment, its container, the ConfigMap, the ServiceAccount and the budget.
	Name = "coredns"
	// BesideName is the Deployment's name where another owns Name.
	BesideName  = "keeldns"
	ServiceName = "kube-dns"
	RoleName    = "system:coredns"
	AppLabel    = "k8s-app"
	App         = "kube-dns"
	EngineLabel = "app.kubernetes.io/name"
	CorefileKey = "Corefile"
	// AgentsName is that of the node agents' DaemonSet.
	AgentsName = "node-local-dns"
	// ConfigVolume is the volume that has the Corefile.
	ConfigVolume = "config-volume"
)

// Cluster is what the resource does not say. Every field may be zero, as when there is no cluster to ask.
type Cluster struct {
	// Image is keeldns's own.
	Image string
	// Channels are the built-in ones by default.
	Channels channel.Channels
	// Registry takes the place of the registry in the image of a release. PullSecret names a Secret for every image.
	Registry, PullSecret string

	// Beside says that the Deployment coredns is somebody else's, so that keeldns gets one of its own.
	Beside bool
	// Config has the files that people edit. ConfigVersion is the release of CoreDNS that they were written for, if known.
	Config        *corev1.ConfigMap
	ConfigVersion string
	// Predecessor is the pod of the DNS that was there before. What the Corefile names of its volumes and variables is kept.
	Predecessor *corev1.PodSpec
	// DNSIP and DNSDomain are the defaults for the resource's fields.
	DNSIP     netip.Addr
	DNSDomain string
	// Replicas is the number to keep if the resource gives none.
	Replicas int32
	// Size is what autoscale goes by.
	Size autoscale.Size
	// SizedFor is what the default resources go by. See SizeFor.
	SizedFor int32
}

// DNS is the objects of a resource, with its patches applied.
type DNS struct {
	// RBAC is the ClusterRole and its binding.
	RBAC           []Typed
	ServiceAccount *corev1.ServiceAccount
	ConfigMap      *corev1.ConfigMap
	Service        *corev1.Service
	Deployment     *appsv1.Deployment
	Budget         *policyv1.PodDisruptionBudget
	// NodeObjects are the node agent's, if there is one.
	NodeObjects []Typed

	// Source is the Corefile as people edit it: without upstreams, stubDomains and reverseCIDRs.
	Source    string
	Engine    v1alpha1.Engine
	DNSDomain string
	// SetsReplicas says that the number of replicas is the resource's choice, and not Cluster.Replicas.
	SetsReplicas bool
	// Warnings are about what was asked for, and will not do what it seems to.
	Warnings []string
}

// Objects lists them in an order in which they can be applied.
func (d *DNS) Objects() []Typed {
	return slices.Concat(d.RBAC, []Typed{d.ServiceAccount, d.ConfigMap, d.Service, d.Deployment, d.Budget}, d.NodeObjects)
}

// settings are a resource and its cluster, with the defaults that several objects need.
type settings struct {
	*v1alpha1.Spec
	cluster Cluster
	engine  v1alpha1.Engine
	image   string
	// version is empty unless the image is a release of CoreDNS.
	version string
	dnsIP   netip.Addr
}

// Render gives the objects that a resource stands for. It does not judge the Corefile: see DNS.Check.
func Render(resource *v1alpha1.CoreDNS, cluster Cluster) (*DNS, error) {
	s, err := settle(resource.Spec.DeepCopy(), cluster)
	if err != nil {
		return nil, err
	}
	d := &DNS{RBAC: ServerRBAC(), ServiceAccount: serviceAccount(), Engine: s.engine, Budget: s.budget()}
	if err := d.addConfig(s); err != nil {
		return nil, err
	}
	outline := OutlineOf(d.ConfigMap.Data)
	d.Service = s.service(outline)
	if d.Deployment, err = s.deployment(outline); err != nil {
		return nil, err
	}
	inherit(&d.Deployment.Spec.Template.Spec, cluster.Predecessor, d.ConfigMap.Data)
	if err := d.patch(s); err != nil {
		return nil, err
	}
	if resource.Name != "" {
		for _, object := range d.Objects() {
			object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{v1alpha1.ResourceLabel: resource.Name}))
		}
	}
	d.warn(outline)
	return d, nil
}

func settle(spec *v1alpha1.Spec, cluster Cluster) (*settings, error) {
	if err := validate(spec); err != nil {
		return nil, err
	}
	if cluster.Channels == nil {
		cluster.Channels = channel.BuiltIn()
	}
	s := &settings{Spec: spec, cluster: cluster, engine: spec.ChosenEngine()}
	release, err := cluster.Channels.Resolve(channel.Request{Engine: string(s.engine), Channel: spec.Channel, Version: spec.Version, OwnImage: cluster.Image})
	if err != nil {
		return nil, fmt.Errorf("spec.%s: %w", releaseField(spec), err)
	}
	if s.image = cmp.Or(spec.Image, inRegistry(release.Image, cluster.Registry)); s.image == "" {
		return nil, errors.New("spec.image: keeldns has no default image; set this field, or give --image")
	}
	if s.engine == v1alpha1.EngineCoreDNS {
		s.version = StockVersion(s.image)
	}
	own, _ := netip.ParseAddr(spec.DNSIP)
	s.dnsIP = cmp.Or(own, cluster.DNSIP, netip.AddrFrom4([4]byte{10, 96, 0, 10}))
	return s, nil
}

// patch applies the patches. They are written for the Deployment coredns, so it gets its other name afterwards. An
// agent that watches takes its files from the patched replicas, so it is rendered in between.
func (d *DNS) patch(s *settings) (err error) {
	patches, err := forUsualName(s.Patches)
	if err != nil {
		return err
	}
	central := d.Objects()
	if _, err := patch.Apply(central, patches); err != nil {
		return fmt.Errorf("spec.%w", err)
	}
	if d.NodeObjects, err = s.nodeObjects(&First[*appsv1.Deployment](central).Spec.Template.Spec); err != nil {
		return err
	}
	all := d.Objects()
	if d.Warnings, err = patch.Apply(all, patches); err != nil {
		return fmt.Errorf("spec.%w", err)
	}
	d.RBAC, d.NodeObjects = all[:len(d.RBAC)], all[len(central):]
	d.ServiceAccount, d.ConfigMap, d.Service = First[*corev1.ServiceAccount](all), First[*corev1.ConfigMap](all), First[*corev1.Service](all)
	d.Deployment, d.Budget = First[*appsv1.Deployment](all), First[*policyv1.PodDisruptionBudget](all)

	if d.SetsReplicas = d.Deployment.Spec.Replicas != nil; !d.SetsReplicas {
		d.Deployment.Spec.Replicas = new(cmp.Or(s.cluster.Replicas, DefaultReplicas))
	}
	if d.Deployment.Spec.Strategy == (appsv1.DeploymentStrategy{}) {
		d.Deployment.Spec.Strategy = s.strategy(*d.Deployment.Spec.Replicas)
	}
	if s.cluster.Beside && s.engine == v1alpha1.EngineKeeldns {
		// kubeadm takes the Deployment with this label for its own, and fails on two.
		d.Deployment.Name = BesideName
		delete(d.Deployment.Labels, AppLabel)
		d.Deployment.Spec.Selector = selecting(labels.Set{AppLabel: App, EngineLabel: string(s.engine)})
	}
	return d.checkPatched()
}

// forUsualName has patches for the Deployment keeldns name coredns, so that either name holds in either layout.
func forUsualName(patches []runtime.RawExtension) ([]runtime.RawExtension, error) {
	for i, p := range patches {
		var object unstructured.Unstructured
		if object.UnmarshalJSON(p.Raw) == nil && object.GetKind() == "Deployment" && object.GetName() == BesideName {
			object.SetName(Name)
			raw, err := json.Marshal(object.Object)
			if err != nil {
				return nil, err
			}
			patches[i].Raw = raw
		}
	}
	return patches, nil
}

// checkPatched refuses patches that leave nothing to serve.
func (d *DNS) checkPatched() error {
	template := &d.Deployment.Spec.Template
	switch {
	case ServerOf(&template.Spec) == nil:
		return fmt.Errorf("spec.patches: the Deployment has no container %s left", Name)
	case *d.Deployment.Spec.Replicas < 1:
		return errors.New("spec.patches: the Deployment needs at least one replica")
	case d.Deployment.Spec.Selector == nil || template.Labels[AppLabel] != App:
		return fmt.Errorf("spec.patches: the Deployment must keep its selector, and its pods the label %s=%s", AppLabel, App)
	case template.Labels[EngineLabel] != string(d.Engine):
		return fmt.Errorf("spec.patches: the pods must keep the label %s=%s", EngineLabel, d.Engine)
	case len(d.Service.Spec.Selector) == 0 || !labels.SelectorFromSet(d.Service.Spec.Selector).Matches(labels.Set(template.Labels)):
		return fmt.Errorf("spec.patches: the Service %s no longer selects the replicas", ServiceName)
	}
	return nil
}

func (d *DNS) warn(outline Outline) {
	for _, port := range d.Service.Spec.Ports {
		if target := port.TargetPort.IntVal; port.Name == "dns" && target != 0 && len(outline.dnsPorts) > 0 && !slices.Contains(outline.dnsPorts, target) {
			d.Warnings = append(d.Warnings, fmt.Sprintf("the Service sends queries to port %d, and no server block has that port", target))
		}
	}
	if len(outline.domains) > 0 && !slices.Contains(outline.domains, dnsname.Canonical(d.DNSDomain)) && !slices.Contains(outline.domains, ".") {
		d.Warnings = append(d.Warnings, fmt.Sprintf("the cluster's domain is %s, and no kubernetes directive has that zone", d.DNSDomain))
	}
	if d.Deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		d.Warnings = append(d.Warnings, "the update strategy Recreate leaves the cluster without DNS during each rollout")
	}
	if replicas := *d.Deployment.Spec.Replicas; kubestate.Evictable(d.Budget, int(replicas)) == 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("disruptionBudget lets none of the %d replicas be evicted, so it blocks every drain", replicas))
	}
}
