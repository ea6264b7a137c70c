package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	// lookupTime is ample for kube-proxy to learn of replicas that are ready.
	lookupTime = 20 * time.Second
	// podTime is for a pod to start, and for its end to be reported.
	podTime = 6 * time.Second
)

// lookUp has a pod resolve the API server's name. The operator asks replicas directly, so only this shows that the
// kubelet's setting and the Service lead to them.
func (s *Session) lookUp(ctx context.Context, image string, status v1alpha1.Status) error {
	patience := lookupTime
	if deadline, ok := ctx.Deadline(); ok {
		patience = max(min(patience, time.Until(deadline)-podTime), time.Second)
	}
	name := "kubernetes.default.svc." + strings.TrimSuffix(status.DNSDomain, ".") + "."
	node, err := s.nodeOfReplica(ctx)
	if err != nil {
		return err
	}
	pod := lookupPod(node, image, "lookup", "-timeout="+patience.Round(time.Second).String(), name)
	if _, err := kube.Pods.Patch(ctx, s.client, pod.Namespace, pod.Name, change(types.ApplyPatchType, pod)); err != nil {
		return fmt.Errorf("making a pod to try DNS: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
		defer cancel()
		if err := kube.Pods.Delete(ctx, s.client, pod.Namespace, pod.Name); ignoreNotFound(err) != nil {
			s.warn("pod %s/%s is left over: %s", pod.Namespace, pod.Name, err)
		}
	}()
	return s.await(ctx, func(ctx context.Context) error {
		pod, err := kube.Pods.Get(ctx, s.client, pod.Namespace, pod.Name)
		switch {
		case err != nil:
			return err
		case pod.Status.Phase == corev1.PodSucceeded:
			s.progress("a pod on %s resolved %s over UDP and TCP", pod.Spec.NodeName, name)
			return nil
		case pod.Status.Phase == corev1.PodFailed:
			return failure{s.lookupFailure(ctx, pod, status.DNSIP)}
		}
		return cmp.Or(s.obstacleOf(ctx, pod), errors.New("asking from a pod"))
	})
}

// nodeOfReplica finds a node that is known to work, whatever taints the cluster has.
func (s *Session) nodeOfReplica(ctx context.Context) (string, error) {
	pods, err := kube.Pods.List(ctx, s.client, kube.Selection{Namespace: v1alpha1.Namespace, Labels: replicaLabel})
	for _, pod := range pods {
		if kubestate.Ready(&pod) {
			return pod.Spec.NodeName, nil
		}
	}
	return "", cmp.Or(err, errors.New("no replica is ready any more"))
}

func (s *Session) lookupFailure(ctx context.Context, pod *corev1.Pod, dnsIP string) error {
	cause := pod.Status.Message
	for _, c := range pod.Status.ContainerStatuses {
		if ended := c.State.Terminated; ended != nil {
			cause = cmp.Or(lastLine(ended.Message), ended.Reason)
		}
	}
	hint := "Look at kube-proxy, the pod network and any NetworkPolicy; `keeldns doctor` helps"
	if kubelet, err := survey.ReadKubelet(ctx, s.client, pod.Spec.NodeName); err == nil && firstNameserver(kubelet) != dnsIP {
		hint = fmt.Sprintf("That node's kubelet has --cluster-dns=%s, and the Service kube-dns is at %s", firstNameserver(kubelet), dnsIP)
	}
	return fmt.Errorf("the replicas answer, but a pod on %s cannot resolve: %s\n%s", pod.Spec.NodeName, cause, hint)
}

func lookupPod(node, image string, args ...string) *corev1.Pod {
	const name = "keeldns-lookup"
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name + "-" + rand.String(5), Namespace: v1alpha1.Namespace, Labels: map[string]string{"app.kubernetes.io/name": name},
		},
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(1)),
			NodeName:                      node,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name: "lookup", Image: image, Args: args,
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}
