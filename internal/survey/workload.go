package survey

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keeldns/keeldns/internal/kubestate"
)

// Port is where resolvers ask. resolv.conf cannot name another.
const Port = 53

// Kind is a kind of workload.
type Kind string

// The kinds.
const (
	Deployment Kind = "Deployment"
	DaemonSet  Kind = "DaemonSet"
)

// Workload is a Deployment or DaemonSet of central replicas, or a DaemonSet of node agents.
type Workload struct {
	Kind Kind
	metav1.ObjectMeta
	Selector *metav1.LabelSelector
	Template *corev1.PodTemplateSpec
	// Program is what the next pod will run.
	Program
	// Wanted is the number of pods that it is to have.
	Wanted int
	Pods   []*Pod
}

// OfDeployment describes a Deployment, without its pods.
func OfDeployment(d *appsv1.Deployment) *Workload {
	w := newWorkload(Deployment, d.ObjectMeta, d.Spec.Selector, &d.Spec.Template)
	if w.Wanted = 1; d.Spec.Replicas != nil {
		w.Wanted = int(*d.Spec.Replicas)
	}
	return w
}

// OfDaemonSet describes a DaemonSet, without its pods.
func OfDaemonSet(d *appsv1.DaemonSet) *Workload {
	w := newWorkload(DaemonSet, d.ObjectMeta, d.Spec.Selector, &d.Spec.Template)
	w.Wanted = int(d.Status.DesiredNumberScheduled)
	return w
}

func newWorkload(kind Kind, meta metav1.ObjectMeta, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) *Workload {
	return &Workload{Kind: kind, ObjectMeta: meta, Selector: selector, Template: template, Program: ProgramOf(&template.Spec)}
}

// Behind says whether a Service selects the workload's pods.
func (w *Workload) Behind(s *corev1.Service) bool { return selects(s, w.Namespace, w.Template.Labels) }

// Pod is a central replica or a node agent.
type Pod struct {
	*corev1.Pod
	Program
	// Workload is nil for a pod that no Deployment or DaemonSet owns.
	Workload *Workload
	// DNSPort is where a replica's Service sends queries. An agent has none: it listens at its LocalIPs alone.
	DNSPort uint16
}

// Behind says whether a Service selects the pod.
func (p *Pod) Behind(s *corev1.Service) bool { return selects(s, p.Namespace, p.Labels) }

// Ready says whether the pod is ready and not being deleted.
func (p *Pod) Ready() bool { return kubestate.Ready(p.Pod) }

// ContainerStatus is that of the server's container. It is empty until the kubelet has reported.
func (p *Pod) ContainerStatus() corev1.ContainerStatus {
	for _, status := range p.Status.ContainerStatuses {
		if status.Name == p.Container.Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// Running says whether the server's container runs, ready or not.
func (p *Pod) Running() bool { return p.ContainerStatus().State.Running != nil }

func (p *Pod) belongsTo(w *Workload) bool {
	switch {
	case w.Namespace != p.Namespace:
		return false
	case w.Kind == Deployment:
		return kubestate.OfDeployment(p.Pod, w.Name)
	}
	owner := metav1.GetControllerOfNoCopy(p.Pod)
	return owner != nil && owner.Kind == string(w.Kind) && owner.Name == w.Name
}

func selects(s *corev1.Service, namespace string, podLabels labels.Set) bool {
	return s.Namespace == namespace && len(s.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(s.Spec.Selector).Matches(podLabels)
}

func targetPort(s *corev1.Service, c *corev1.Container) uint16 {
	for _, port := range s.Spec.Ports {
		if port.Port != Port {
			continue
		}
		if port.TargetPort.Type == intstr.Int && port.TargetPort.IntVal != 0 {
			return uint16(port.TargetPort.IntVal)
		}
		for _, declared := range c.Ports {
			if declared.Name != "" && declared.Name == port.TargetPort.StrVal {
				return uint16(declared.ContainerPort)
			}
		}
	}
	return Port
}
