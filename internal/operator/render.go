package operator

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/follow"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

// recount is how often Services are counted. Resources change only when their number has doubled.
const recount = 5 * time.Minute

// render sets dns and wanted, or says why it cannot.
func (p *pass) render() *state {
	resource := p.resource.DeepCopy()
	p.keepServiceType(&resource.Spec)
	dns, err := manifests.Render(resource, p.cluster())
	if err != nil {
		return &state{v1alpha1.ReasonInvalidSpec, err.Error()}
	}
	if asked := dns.Service.Spec.ClusterIP; p.service != nil && p.service.Spec.ClusterIP != asked {
		return &state{v1alpha1.ReasonInvalidSpec, fmt.Sprintf("spec.dnsIP: the Service %s has %s, which running pods use, and cannot be given %s; "+
			"leave the field out, or delete the Service", manifests.ServiceName, p.service.Spec.ClusterIP, asked)}
	}
	p.dns, p.status.Replicas = dns, *dns.Deployment.Spec.Replicas
	wanted := manifests.NewRevision(&dns.Deployment.Spec.Template, dns.ConfigMap)
	if wanted.ID != p.status.Revision { // That one has been checked, and to check a large Corefile at each pass is dear.
		if err := dns.Check(); err != nil {
			return &state{v1alpha1.ReasonInvalidCorefile, fmt.Sprintf("%s has errors, and is not rolled out: %v", p.corefileHome(), err)}
		}
	}
	p.wanted = wanted
	return nil
}

func (p *pass) corefileHome() string {
	if p.spec.Corefile != "" {
		return "spec.corefile"
	}
	return "the Corefile in the ConfigMap " + manifests.Name
}

// keepServiceType leaves the Service its load balancer or node ports if the resource says nothing of them.
func (p *pass) keepServiceType(spec *v1alpha1.Spec) {
	original := p.originalService()
	if original != nil && spec.ServiceType == "" && original.Spec.Type != corev1.ServiceTypeClusterIP {
		if spec.ServiceType = original.Spec.Type; spec.ServiceType == corev1.ServiceTypeLoadBalancer {
			spec.LoadBalancerIP = original.Spec.LoadBalancerIP
		}
	}
}

func (p *pass) cluster() manifests.Cluster {
	cluster := manifests.Cluster{
		Image: p.Image, Channels: p.Channels, Registry: p.Registry, PullSecret: p.PullSecret,
		Beside: p.beside(), Config: p.editedFiles(), DNSIP: p.dnsIP(), DNSDomain: p.status.DNSDomain,
		Replicas: p.replicasToKeep(), SizedFor: p.sizedFor(),
		Size: p.nodes.Size(p.spec.Autoscale != nil && p.spec.Autoscale.IncludeUnschedulableNodes),
	}
	// A Corefile that loses the cluster's domain must fail its trial, so the domain is taken from what serves.
	if p.serving != nil {
		cluster.DNSDomain = cmp.Or(cluster.DNSDomain, manifests.OutlineOf(p.serving.Files()).Domain)
	} else if cluster.Config != nil {
		cluster.DNSDomain = cmp.Or(cluster.DNSDomain, manifests.OutlineOf(cluster.Config.Data).Domain)
	}
	if p.stock != nil {
		cluster.Predecessor = &p.stock.Spec.Template.Spec
		cluster.ConfigVersion = manifests.StockVersion(manifests.EarlierServer(cluster.Predecessor).Image)
	}
	if last := p.revisions[p.status.Revision]; last != nil {
		if cluster.ConfigVersion = ""; last.Engine() == v1alpha1.EngineCoreDNS {
			cluster.ConfigVersion = manifests.StockVersion(last.Image())
		}
	}
	return cluster
}

// editedFiles is the ConfigMap coredns. At first it is the one that the replicas mount, since the kops operator's has a
// hash in its name. If it has been deleted, it is what was last seen, or else what serves.
func (p *pass) editedFiles() *corev1.ConfigMap {
	if p.status.Revision == "" && p.stock != nil {
		if name := manifests.MountedConfig(&p.stock.Spec.Template.Spec); name != manifests.Name {
			if mounted, err := keep.Get(p.ctx, p.client, &corev1.ConfigMap{ObjectMeta: system(name)}); p.may(err) && mounted != nil {
				return mounted
			}
		}
	}
	if p.config == nil && p.serving != nil {
		return cmp.Or(p.lastConfig, p.serving.ConfigMap())
	}
	return p.config
}

func (p *pass) dnsIP() netip.Addr {
	if p.service != nil {
		p.status.DNSIP = p.service.Spec.ClusterIP
	}
	if address, err := netip.ParseAddr(p.status.DNSIP); err == nil {
		return address
	}
	tenth := p.apiAddress
	for range 9 {
		tenth = tenth.Next()
	}
	return tenth
}

// replicasToKeep is the number for a resource that gives none: whatever people, or their autoscaler, have made it.
func (p *pass) replicasToKeep() int32 {
	least := int32(manifests.DefaultReplicas)
	if len(p.autoscalers) > 0 {
		least = 1
	}
	usual, own := scaleOf(p.deployments[manifests.Name]), scaleOf(p.deployments[manifests.BesideName])
	if walking := usual > 0 && own > 0; walking || usual+own == 0 {
		return max(p.status.Replicas, least)
	}
	return max(usual+own, least)
}

func (p *pass) sizedFor() int32 {
	if time.Since(p.services.at) > recount {
		if list := follow.Names(serviceKind); p.may(p.client.List(p.ctx, list, client.Limit(1))) {
			p.services.count, p.services.at = int64(len(list.Items)), time.Now()
			if list.RemainingItemCount != nil {
				p.services.count += *list.RemainingItemCount
			}
		}
	}
	known := p.nodes.Known(p.ctx) && !p.services.at.IsZero()
	// Half the facts are enough to grow on, but not to shrink.
	if size := manifests.SizeFor(p.nodes.Size(true).Nodes, p.services.count, p.status.SizedFor); known || size > p.status.SizedFor {
		p.status.SizedFor = size
	}
	return p.status.SizedFor
}
