package install

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

var events = kube.Resource[corev1.Event]{Prefix: "/api/v1", Plural: "events"}

// refusedPull is a registry's word that trying again is no use.
var refusedPull = regexp.MustCompile(`(?i)not found|manifest unknown|unauthorized|access denied|forbidden`)

// rolledOut complains until a Deployment has only ready pods of its latest template.
func (s *Session) rolledOut(ctx context.Context, d *appsv1.Deployment, pending error) error {
	status, wanted := d.Status, *d.Spec.Replicas
	if status.ObservedGeneration < d.Generation {
		return pending
	}
	if status.UpdatedReplicas == wanted && status.AvailableReplicas == wanted && status.Replicas == wanted {
		return nil
	}
	for _, c := range status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return fmt.Errorf("the Deployment %s/%s cannot make pods: %s", d.Namespace, d.Name, c.Message)
		}
	}
	return cmp.Or(s.obstacle(ctx, d.Namespace, metav1.FormatLabelSelector(d.Spec.Selector), imageOf(&d.Spec.Template)), pending)
}

func imageOf(template *corev1.PodTemplateSpec) string { return template.Spec.Containers[0].Image }

// obstacle says what keeps some pod from running, if that can be seen. An image narrows the search to its pods.
func (s *Session) obstacle(ctx context.Context, namespace, labels, image string) error {
	pods, err := kube.Pods.List(ctx, s.client, kube.Selection{Namespace: namespace, Labels: labels})
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && (image == "" || pod.Spec.Containers[0].Image == image) {
			if err := s.obstacleOf(ctx, &pod); err != nil {
				return err
			}
		}
	}
	return nil
}

// retryPulls deletes the pods that wait for an image. The kubelet would try again only minutes after a mended cause, and
// their status would be taken for the outcome of this install. They have never run, so they serve nobody.
func (s *Session) retryPulls(ctx context.Context, namespace, labels string) error {
	pods, err := kube.Pods.List(ctx, s.client, kube.Selection{Namespace: namespace, Labels: labels, Fields: "status.phase=" + string(corev1.PodPending)})
	var stuck []string
	for _, pod := range pods {
		if trouble := kubestate.TroubleOf(&pod); err == nil && trouble != nil && trouble.Kind == kubestate.NoImage && pod.DeletionTimestamp == nil {
			stuck, err = append(stuck, pod.Name), ignoreNotFound(kube.Pods.Delete(ctx, s.client, namespace, pod.Name))
		}
	}
	if err != nil {
		return fmt.Errorf("replacing pods that could not pull their image: %w", err)
	}
	if stuck != nil {
		s.progress("replacing %s, which could not pull an image", words.List(stuck))
	}
	return nil
}

func (s *Session) obstacleOf(ctx context.Context, pod *corev1.Pod) error {
	if err := obstacleIn(pod); err != nil || pod.Status.Phase != corev1.PodPending {
		return err
	}
	// Only Events tell of a network or a volume that cannot be set up. A bare "Failed" repeats the status.
	warnings, _ := events.List(ctx, s.client, kube.Selection{Namespace: pod.Namespace, Fields: "type=Warning,involvedObject.uid=" + string(pod.UID)})
	warnings = slices.DeleteFunc(warnings, func(e corev1.Event) bool {
		return !strings.HasPrefix(e.Reason, "Failed") || e.Reason == "Failed" || e.Source.Component != "kubelet"
	})
	if len(warnings) == 0 {
		return nil
	}
	latest := slices.MaxFunc(warnings, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return fmt.Errorf("pod %s/%s cannot start on %s: %s", pod.Namespace, pod.Name, pod.Spec.NodeName, latest.Message)
}

// obstacleIn reads a pod's own status.
func obstacleIn(pod *corev1.Pod) error {
	trouble := kubestate.TroubleOf(pod)
	if trouble == nil {
		return nil
	}
	if trouble.Kind == kubestate.Crashed || trouble.Kind == kubestate.Restarting {
		trouble.Detail = lastLine(trouble.Detail)
	}
	err := fmt.Errorf("pod %s %s", survey.Name(pod), trouble)
	if trouble.Kind == kubestate.NoImage && (trouble.Reason == "InvalidImageName" || trouble.Reason == "ErrImageNeverPull" || refusedPull.MatchString(trouble.Detail)) {
		return failure{err}
	}
	return err
}

func lastLine(text string) string { return corefile.Clip(words.LastLines(text, 1), 500) }
