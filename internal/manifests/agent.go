package manifests

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

// nodeObjects renders spec.nodeLocal, for replicas with the given pod.
func (s *settings) nodeObjects(central *corev1.PodSpec) ([]Typed, error) {
	local := s.NodeLocal
	if local == nil {
		return nil, nil
	}
	n := Node{
		Image:       cmp.Or(local.Image, inRegistry(s.cluster.Image, s.cluster.Registry)),
		KernelCache: local.KernelCache, NodeSelector: local.NodeSelector, PriorityClass: local.PriorityClassName,
	}
	if s.engine == v1alpha1.EngineKeeldns {
		n.Image = cmp.Or(local.Image, s.image)
	}
	if address, err := netip.ParseAddr(local.Address); err == nil {
		n.Addresses = []netip.Addr{address}
	}
	if local.ServeDNSIP == nil || *local.ServeDNSIP {
		n.ServiceAddresses = []netip.Addr{s.dnsIP}
	}
	if local.UpdateStrategy != nil {
		n.UpdateStrategy = *local.UpdateStrategy
	}
	for _, secret := range central.ImagePullSecrets {
		n.PullSecrets = append(n.PullSecrets, secret.Name)
	}
	if server := ServerOf(central); local.Watch && server != nil {
		n.Watch = &NodeWatch{
			ConfigMap: Name, ServiceAccount: central.ServiceAccountName, Env: server.Env,
			Volumes: slices.DeleteFunc(slices.Clone(central.Volumes), func(v corev1.Volume) bool { return v.Name == ConfigVolume }),
			Mounts:  slices.DeleteFunc(slices.Clone(server.VolumeMounts), func(m corev1.VolumeMount) bool { return m.Name == ConfigVolume }),
		}
	}
	manifest, err := n.YAML()
	if err != nil {
		return nil, fmt.Errorf("spec.nodeLocal: %w", err)
	}
	return typedObjects(manifest)
}

// CleanupAfter gives the DaemonSet that takes the address and rules of an agent's DaemonSet off the nodes. It
// goes to all of them, since the agents' choice of nodes may once have been wider.
func CleanupAfter(agents *appsv1.DaemonSet) (*appsv1.DaemonSet, error) {
	pod := agents.Spec.Template.Spec
	n := Node{Image: pod.Containers[0].Image, PriorityClass: pod.PriorityClassName}
	for _, secret := range pod.ImagePullSecrets {
		n.PullSecrets = append(n.PullSecrets, secret.Name)
	}
	manifest, err := n.CleanupYAML()
	if err != nil {
		return nil, err
	}
	objects, err := typedObjects(manifest)
	return First[*appsv1.DaemonSet](objects), err
}
