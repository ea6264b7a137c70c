package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/manifests"
)

// madeLabel is on the namespace if install made it. One that was there may hold more than the operator.
const madeLabel = v1alpha1.Group + "/made-by-install"

// operatorObjects are the operator's manifest, in order. An empty priority class leaves the manifest's own.
func operatorObjects(namespace, image, priorityClass string) (objects []*unstructured.Unstructured, err error) {
	manifest, err := operator.Manifest(image)
	if err != nil {
		return nil, err
	}
	manifest = bytes.ReplaceAll(manifest, []byte("namespace: "+operator.Namespace), fmt.Appendf(nil, "namespace: %q", namespace))
	all, err := manifests.Objects(manifest)
	for _, fields := range all {
		object := &unstructured.Unstructured{Object: fields}
		switch kind := object.GetKind(); {
		case kind == "Namespace" && namespace != operator.Namespace:
			continue // Whoever put the operator there has made it.
		case kind == "Namespace":
			err = errors.Join(err, unstructured.SetNestedField(fields, "true", "metadata", "labels", madeLabel))
		case kind == "Deployment" && priorityClass != "":
			err = errors.Join(err, unstructured.SetNestedField(fields, priorityClass, "spec", "template", "spec", "priorityClassName"))
		}
		objects = append(objects, object)
	}
	return objects, err
}

func foreignNamespace(live *unstructured.Unstructured) bool {
	return live.GetKind() == "Namespace" && live.GetLabels()[madeLabel] == ""
}

// planObject has the API server try the change, so that the plan shows what would really differ, or be refused.
func (s *Session) planObject(ctx context.Context, wanted *unstructured.Unstructured) (step, error) {
	planned := step{verb: create, ref: refOf(wanted), change: change(types.ApplyPatchType, wanted)}
	live, err := s.settled(ctx, planned.ref)
	switch {
	case err != nil:
		return step{}, fmt.Errorf("reading %s: %w", planned.ref, err)
	case live == nil:
	case planned.name == serverRole:
		return planRights(live, wanted)
	case foreignNamespace(live):
		return step{verb: keep, ref: planned.ref}, nil
	case planned.kind.Kind == "Deployment":
		planned.verb = update
		if planned.change, err = replaceOperator(live, wanted); err != nil {
			return step{}, err
		}
	default:
		planned.verb = update
	}
	trial := planned.change
	trial.DryRun = true
	result, err := planned.resource().Patch(ctx, s.client, planned.namespace, planned.name, trial)
	if ignoreNotFound(err) != nil { // Its namespace, or its role, may be an earlier step's.
		return step{}, planned.failed(err)
	}
	if live != nil && result != nil {
		if planned.details = differences(live, result); planned.details == nil {
			planned.verb = keep
		}
	}
	return planned, nil
}

// replaceOperator fits the manifest to a Deployment that others may have made, as the kops manifest does.
func replaceOperator(live, wanted *unstructured.Unstructured) (kube.Change, error) {
	var earlier, next appsv1.Deployment
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := errors.Join(convert(live.Object, &earlier), convert(wanted.Object, &next)); err != nil {
		return kube.Change{}, err
	}
	wanted = wanted.DeepCopy()
	// A selector cannot change.
	selector, _, err := unstructured.NestedMap(live.Object, "spec", "selector")
	err = errors.Join(err, unstructured.SetNestedMap(wanted.Object, selector, "spec", "selector"),
		unstructured.SetNestedStringMap(wanted.Object, labels.Merge(next.Spec.Template.Labels, earlier.Spec.Selector.MatchLabels), "spec", "template", "metadata", "labels"))
	if earlier.Spec.Strategy.RollingUpdate == nil {
		return change(types.ApplyPatchType, wanted), err
	}
	// Recreate forbids this field, and an apply cannot remove what is another's.
	err = errors.Join(err, unstructured.SetNestedField(wanted.Object, nil, "spec", "strategy", "rollingUpdate"))
	return change(types.StrategicMergePatchType, wanted), err
}

// settled reads an object. It first lets one go that is being deleted.
func (s *Session) settled(ctx context.Context, r ref) (live *unstructured.Unstructured, err error) {
	err = s.await(ctx, func(ctx context.Context) error {
		if live, err = find(ctx, s, r.resource(), r.namespace, r.name); live != nil && live.GetDeletionTimestamp() != nil {
			return fmt.Errorf("%s is still being deleted", r)
		}
		return err
	})
	return live, err
}

// installOperator returns once the new operator is the only one. If it does not come up, the earlier one is put back.
func (s *Session) installOperator(ctx context.Context, steps []step, earlier *appsv1.Deployment) error {
	if err := s.take(ctx, steps...); err != nil {
		return err
	}
	err := s.await(ctx, func(ctx context.Context) error {
		if err := s.operatorRuns(ctx); err != nil {
			return err
		}
		return s.resourceServed(ctx)
	})
	if err == nil {
		s.progress("the operator runs")
		return nil
	}
	replaced := slices.ContainsFunc(steps, func(s step) bool { return s.kind.Kind == "Deployment" && s.verb == update })
	if !replaced || earlier == nil || earlier.Status.AvailableReplicas == 0 {
		return fmt.Errorf("%w\nDNS was not touched. Run install again once that is mended, or uninstall", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	if _, undoing := kube.Deployments.Patch(ctx, s.client, s.home, operator.Name, set("/spec/template", earlier.Spec.Template)); undoing != nil {
		return fmt.Errorf("%w\nDNS was not touched, but the earlier operator could not be put back: %w", err, undoing)
	}
	return fmt.Errorf("%w\nDNS was not touched, and the operator is back at %s", err, imageOf(&earlier.Spec.Template))
}

func (s *Session) operatorRuns(ctx context.Context) error {
	d, err := kube.Deployments.Get(ctx, s.client, s.home, operator.Name)
	if err != nil {
		return err
	}
	if *d.Spec.Replicas == 0 {
		return failure{fmt.Errorf("the Deployment %s/%s is scaled to 0", d.Namespace, d.Name)}
	}
	return s.rolledOut(ctx, d, errors.New("starting the operator"))
}

func (s *Session) resourceServed(ctx context.Context) error {
	type definition struct {
		Status struct{ Conditions []metav1.Condition }
	}
	definitions := kube.Resource[definition]{Prefix: "/apis/apiextensions.k8s.io/v1", Plural: "customresourcedefinitions"}
	d, err := definitions.Get(ctx, s.client, "", v1alpha1.Plural+"."+v1alpha1.Group)
	if err == nil && !meta.IsStatusConditionTrue(d.Status.Conditions, "Established") {
		return errors.New("the API server does not serve the CoreDNS resource yet")
	}
	return err
}
