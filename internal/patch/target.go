package patch

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
)

// target is what a patch and its object must have in common.
type target struct{ apiVersion, kind, namespace, name string }

func targetOf(object Object) target {
	apiVersion, kind := object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return target{apiVersion, kind, object.GetNamespace(), object.GetName()}
}

func parseTarget(patch []byte) (target, error) {
	var head metav1.PartialObjectMetadata
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(patch, &head); err != nil {
		return target{}, err
	}
	if head.APIVersion == "" || head.Kind == "" || head.Name == "" {
		return target{}, errors.New("a patch needs apiVersion, kind and metadata.name")
	}
	return target{head.APIVersion, head.Kind, head.Namespace, head.Name}, nil
}

func (t target) String() string {
	if t.namespace == "" {
		return fmt.Sprintf("%s %s %s", t.apiVersion, t.kind, t.name)
	}
	return fmt.Sprintf("%s %s %s/%s", t.apiVersion, t.kind, t.namespace, t.name)
}

// hint names the objects that may have been meant.
func (t target) hint(targets []target) string {
	var similar []string
	for _, other := range targets {
		if strings.EqualFold(other.kind, t.kind) {
			similar = append(similar, other.String())
		}
	}
	if similar == nil {
		return ""
	}
	return ", only " + strings.Join(similar, " and ")
}
