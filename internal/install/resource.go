package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/manifests"
)

// replicaLabel is on the pods behind the Service kube-dns, whichever server they run.
const replicaLabel = manifests.AppLabel + "=" + manifests.App

// serverPods selects the operator's replicas and its trial, and agentPods its node agents.
const (
	serverPods = manifests.EngineLabel + " in (keeldns,coredns,keeldns-trial)"
	agentPods  = manifests.EngineLabel + "=" + manifests.AgentsName
)

func resourceRef(r *v1alpha1.CoreDNS) ref {
	return ref{schema.FromAPIVersionAndKind(v1alpha1.APIVersion, v1alpha1.Kind), r.Namespace, r.Name}
}

// planResource makes the whole spec the wanted one, whoever has set its fields. Labels and annotations are only added to.
func planResource(live, wanted *v1alpha1.CoreDNS) step {
	if live == nil {
		return step{verb: create, ref: resourceRef(wanted), change: change(types.ApplyPatchType, wanted)}
	}
	next := live.DeepCopy()
	next.Spec, next.Labels, next.Annotations = wanted.Spec, labels.Merge(live.Labels, wanted.Labels), labels.Merge(live.Annotations, wanted.Annotations)
	s := step{verb: update, ref: resourceRef(live), details: differences(live, next)}
	operations := []operation[json.RawMessage]{{"add", "/spec", mustJSON(next.Spec)}}
	if !maps.Equal(live.Labels, next.Labels) || !maps.Equal(live.Annotations, next.Annotations) {
		operations = append(operations,
			operation[json.RawMessage]{"add", "/metadata/labels", mustJSON(next.Labels)},
			operation[json.RawMessage]{"add", "/metadata/annotations", mustJSON(next.Annotations)})
	}
	if s.change = change(types.JSONPatchType, operations); s.details == nil {
		s.verb = keep
	}
	return s
}

// forgetVerdict has the operator judge anew. The status of an earlier operator, or an earlier try, would be taken for
// the outcome of this one, since the generation is the same.
func (s *Session) forgetVerdict(ctx context.Context, r *v1alpha1.CoreDNS) error {
	return kube.CoreDNS.Request(s.client, http.MethodPatch, r.Namespace).Name(r.Name).SubResource("status").SetHeader("Content-Type", string(types.MergePatchType)).
		Body([]byte(`{"status": {"observedGeneration": null, "refused": null}}`)).Do(ctx).Error()
}

// deleteResource leaves what the resource owns, which under the kops operator is all of DNS. It waits until the
// garbage collector has let go of that, since the CRD's deletion would take the resource with no such care.
func (s *Session) deleteResource(ctx context.Context, r ref) error {
	err := kube.CoreDNS.Request(s.client, http.MethodDelete, r.namespace).Name(r.name).Param("propagationPolicy", string(metav1.DeletePropagationOrphan)).Do(ctx).Error()
	if err == nil {
		_, err = s.settled(ctx, r)
	}
	return ignoreNotFound(err)
}

func stalled(r *v1alpha1.CoreDNS) bool {
	return meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionStalled)
}

// follow tells the operator's progress until a condition is true of the resource as it now stands.
func (s *Session) follow(ctx context.Context, name, goal string) (r *v1alpha1.CoreDNS, err error) {
	err = s.await(ctx, func(ctx context.Context) error {
		latest, err := kube.CoreDNS.Get(ctx, s.client, v1alpha1.Namespace, name)
		if apierrors.IsNotFound(err) {
			return failure{errors.New("somebody has deleted the resource")}
		} else if err != nil {
			return err
		}
		r = latest
		switch condition := meta.FindStatusCondition(r.Status.Conditions, goal); {
		case r.Status.ObservedGeneration != r.Generation:
			return cmp.Or(s.operatorRuns(ctx), errors.New("waiting for the operator to take the resource up"))
		case stalled(r):
			return failure{errors.New(meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionStalled).Message)}
		case condition == nil:
			return fmt.Errorf("the operator has not reported the condition %s", goal)
		case condition.Status != metav1.ConditionTrue:
			return s.withObstacle(ctx, condition.Message)
		}
		return nil
	})
	return r, err
}

// withObstacle adds to the operator's account of a step what keeps a pod from running, be it the operator's own.
// Node agents are too many to poll, and the operator soon names one that fails.
func (s *Session) withObstacle(ctx context.Context, step string) error {
	obstacle := s.obstacle(ctx, v1alpha1.Namespace, serverPods, "")
	if obstacle == nil {
		obstacle = s.obstacle(ctx, s.home, operator.Selector, "")
	}
	if obstacle == nil || ctx.Err() != nil {
		return errors.New(step)
	}
	// It is for the operator to give up, since it first walks back what it has done.
	return fmt.Errorf("%s; %s", step, obstacle.Error())
}
