package operator

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/keep"
)

// apply makes live, which is nil if there is none, into what is wanted.
func (p *pass) apply(wanted, live client.Object) bool {
	if p.interrupted != nil { // What was decided may rest on what could not be read.
		return false
	}
	outcome, err := p.keeper.Apply(p.ctx, wanted, live)
	if outcome == keep.Repaired {
		p.tell("Repaired", "%s had been changed or deleted, and is put back", keep.Key(wanted))
	}
	return p.must(err)
}

// adopt is apply for an object that has not been read yet, and may be somebody else's.
func (p *pass) adopt(wanted client.Object) bool {
	live, err := keep.Get(p.ctx, p.client, wanted)
	if !p.must(err) {
		return false
	}
	p.can(p.originals.Note(p.ctx, live))
	return p.apply(wanted, live)
}

// keepIdentity applies what a pod needs in order to read the cluster.
func (p *pass) keepIdentity() {
	if !p.untouched() {
		p.can(p.originals.Note(p.ctx, p.foreign()...))
	}
	if !p.untouched() || p.account == nil { // Until a revision has passed, an account that is there will do.
		p.apply(p.dns.ServiceAccount, p.account)
	}
	if p.ReconcileRBAC {
		for _, object := range p.dns.RBAC {
			p.adopt(object)
		}
	}
}

// keepService switches a Service that selects other pods only once there are replicas to switch to.
func (p *pass) keepService(deployment string) {
	if p.dns != nil && (p.service == nil || maps.Equal(p.service.Spec.Selector, p.dns.Service.Spec.Selector) || p.answeringOf(deployment) > 0) {
		p.apply(p.withOriginalReach(p.dns.Service), p.service)
	}
}

// withOriginalReach keeps who could reach the Service that was taken over, and how, where no patch says otherwise.
func (p *pass) withOriginalReach(service *corev1.Service) *corev1.Service {
	original := p.originalService()
	if original == nil {
		return service
	}
	spec, was := &service.Spec, &original.Spec
	spec.InternalTrafficPolicy = cmp.Or(spec.InternalTrafficPolicy, was.InternalTrafficPolicy)
	spec.TrafficDistribution = cmp.Or(spec.TrafficDistribution, was.TrafficDistribution)
	if spec.ExternalIPs == nil {
		spec.ExternalIPs = was.ExternalIPs
	}
	if spec.Type == was.Type {
		spec.ExternalTrafficPolicy = cmp.Or(spec.ExternalTrafficPolicy, was.ExternalTrafficPolicy)
		if spec.LoadBalancerSourceRanges == nil {
			spec.LoadBalancerSourceRanges = was.LoadBalancerSourceRanges
		}
	}
	return service
}

func (p *pass) originalService() *corev1.Service {
	original, _ := keep.Original(p.originals, &corev1.Service{ObjectMeta: system(manifests.ServiceName)})
	if original == nil && p.service != nil && !keep.Ours(p.service) {
		return p.service
	}
	return original
}

// replaceLost makes anew, with the defaults, what DNS needs and somebody has deleted while the spec cannot be rendered.
func (p *pass) replaceLost() {
	if p.serving == nil {
		return
	}
	bare := &v1alpha1.CoreDNS{ObjectMeta: p.resource.ObjectMeta, Spec: v1alpha1.Spec{Engine: p.serving.Engine(), Image: p.serving.Image()}}
	dns, err := manifests.Render(bare, manifests.Cluster{Beside: p.beside(), DNSIP: p.dnsIP(), Replicas: p.status.Replicas})
	if !p.may(err) {
		return
	}
	if p.account == nil {
		p.apply(dns.ServiceAccount, nil)
	}
	if p.service == nil {
		p.apply(dns.Service, nil)
	}
	if p.deployments[dns.Deployment.Name] == nil && p.status.Rollout == nil {
		dns.Deployment.Spec.Template = *p.serving.Template()
		p.apply(dns.Deployment, nil)
	}
}

// keepSource brings the ConfigMap that people edit in step with what serves. Mostly it is the other way round, and this
// writes nothing. It waits for the end of a rollout, since the replicas that were taken over mount that ConfigMap.
func (p *pass) keepSource() bool {
	files := p.editedFiles()
	if files != nil && files == p.config && files.Data[manifests.CorefileKey] == p.dns.Source {
		return true
	}
	next := &corev1.ConfigMap{ObjectMeta: system(manifests.Name), Data: map[string]string{}}
	next.Labels = p.dns.ConfigMap.Labels
	if files != nil {
		maps.Copy(next.Data, files.Data)
		next.BinaryData = files.BinaryData
	}
	if old := next.Data[manifests.CorefileKey]; old != "" && old != p.dns.Source && p.spec.Corefile == "" {
		next.Data[manifests.BackupKey] = old
	}
	next.Data[manifests.CorefileKey] = p.dns.Source
	return p.apply(next, p.config)
}

// release gives up the object of the same type and name as another, if it is the operator's.
func (p *pass) release(like client.Object) bool {
	live, err := keep.Get(p.ctx, p.client, like)
	if err == nil && live != nil && keep.Ours(live) {
		err = p.originals.Release(p.ctx, live)
	}
	return p.must(err)
}

// restore is release for an object that DNS needs, and that therefore stays if it had no original.
func (p *pass) restore(like client.Object) bool {
	original, err := keep.Original(p.originals, like)
	return p.must(err) && (original == nil || p.release(like))
}
