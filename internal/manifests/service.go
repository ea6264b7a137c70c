package manifests

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const metricsPort = 9153

// service is kubeadm's by default, so that an upgrade, which replaces it, changes nothing.
func (s *settings) service(outline Outline) *corev1.Service {
	metrics := cmp.Or(outline.metricsPort, metricsPort)
	service := &corev1.Service{TypeMeta: kind("v1", "Service"), ObjectMeta: named(ServiceName), Spec: corev1.ServiceSpec{
		Type:           cmp.Or(s.ServiceType, corev1.ServiceTypeClusterIP),
		ClusterIP:      s.dnsIP.String(),
		LoadBalancerIP: s.LoadBalancerIP,
		Selector:       labels.Set{AppLabel: App},
		Ports: []corev1.ServicePort{
			{Name: "dns", Port: dnsPort, Protocol: corev1.ProtocolUDP, TargetPort: intstr.FromInt32(dnsPort)},
			{Name: "dns-tcp", Port: dnsPort, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromInt32(dnsPort)},
		},
	}}
	if service.Spec.Type == corev1.ServiceTypeClusterIP { // Other types would open the metrics to the world.
		service.Spec.Ports = append(service.Spec.Ports,
			corev1.ServicePort{Name: "metrics", Port: metricsPort, Protocol: corev1.ProtocolTCP, TargetPort: intstr.FromInt32(metrics)})
	}
	service.Labels["kubernetes.io/cluster-service"], service.Labels["kubernetes.io/name"] = "true", "CoreDNS"
	service.Annotations = map[string]string{"prometheus.io/port": strconv.Itoa(int(metrics)), "prometheus.io/scrape": "true"}
	return service
}
