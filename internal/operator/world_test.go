package operator

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/manifests"
	"github.com/keeldns/keeldns/internal/operator/follow"
)

func parsed[T any](text string) *T {
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		panic(err)
	}
	return value
}

func ago(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }

// kubeadms is a pass that has observed kubeadm's DNS, for a case to change. It has no client, so it can only decide.
func kubeadms(changes ...func(*pass)) *pass {
	resource := &v1alpha1.CoreDNS{ObjectMeta: system("cluster")}
	p := &pass{operator: &operator{nodes: new(follow.Nodes)}, report: newReport(resource), spec: &resource.Spec}
	p.service = parsed[corev1.Service]("spec: {selector: {k8s-app: kube-dns}}")
	p.deployments = map[string]*appsv1.Deployment{}
	running(manifests.Name, 2, "")(p)
	p.stock, p.kubeadm = p.deployments[manifests.Name], true
	for _, change := range changes {
		change(p)
	}
	return p
}

// running adds a Deployment whose replicas all answer. One with a revision is the operator's.
func running(name string, replicas int32, revision string) func(*pass) {
	return func(p *pass) {
		d := &appsv1.Deployment{ObjectMeta: system(name), Spec: appsv1.DeploymentSpec{Replicas: &replicas}}
		d.Status = appsv1.DeploymentStatus{Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas}
		d.Spec.Template.Labels = map[string]string{manifests.AppLabel: manifests.App, appsv1.DefaultDeploymentUniqueLabelKey: "h"}
		if revision != "" {
			d.Labels, d.Spec.Template.Labels[manifests.RevisionLabel] = map[string]string{v1alpha1.ManagedByLabel: v1alpha1.ManagedBy}, revision
		}
		p.deployments[name] = d
		p.replicas = slices.DeleteFunc(p.replicas, func(r *replica) bool { return r.of(name) })
		for i := range replicas {
			pod := parsed[corev1.Pod](fmt.Sprintf(`{metadata: {name: %s-%d, ownerReferences: [{controller: true, kind: ReplicaSet, name: %[1]s-h}]}, spec: {nodeName: node%[2]d}}`, name, i))
			pod.Labels = maps.Clone(d.Spec.Template.Labels)
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: ago(time.Hour)}}
			p.replicas = append(p.replicas, &replica{Pod: pod, answers: true})
		}
	}
}

// stuck has the last replica wait on its node, with its container in a state.
func stuck(since time.Duration, container string) func(*pass) {
	return func(p *pass) {
		r := p.replicas[len(p.replicas)-1]
		r.answers, r.Status = false, *parsed[corev1.PodStatus]("containerStatuses: [{image: i, " + container + "}]")
		r.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: ago(since)}}
	}
}

// homeless has the scheduler find no node for the last replica.
func homeless(since time.Duration) func(*pass) {
	return func(p *pass) {
		r := p.replicas[len(p.replicas)-1]
		r.answers, r.Spec.NodeName = false, ""
		r.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			Message: "0/3 nodes are available. preemption: none", LastTransitionTime: ago(since),
		}}
	}
}

// decisions are cases by name: what differs from kubeadm's DNS, and what is then to be decided.
type decisions[T comparable] map[string]struct {
	changes []func(*pass)
	want    T
}

func with(changes ...func(*pass)) []func(*pass) { return changes }

func (cases decisions[T]) run(t *testing.T, decide func(*pass) T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if got := decide(kubeadms(c.changes...)); got != c.want {
				t.Errorf("got %#v, want %#v", got, c.want)
			}
		})
	}
}
