package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

// operator shows a change that is held back, of which the pods know nothing.
func (e *exam) operator() string {
	summary := "none is in charge"
	for _, name := range slices.Sorted(maps.Keys(e.Resources)) {
		read, resource := e.Resources[name], v1alpha1.Kind+" "+v1alpha1.Namespace+"/"+name
		if apierrors.IsNotFound(read.Err) || e.cannot(resource, read.Err) { // DNS outlives its resource.
			continue
		}
		conditions := read.Value.Status.Conditions
		if summary = resource + " is not stalled"; !meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled) {
			continue
		}
		stalled := meta.FindStatusCondition(conditions, v1alpha1.ConditionStalled)
		f := Finding{
			Severity: Warning, Objects: []string{resource}, Evidence: strings.Split(stalled.Message, "\n"),
			Problem: fmt.Sprintf("the operator holds back a change to %s: %s", resource, stalled.Reason),
			Fix:     Fix{"mend what it reports", []string{e.editResource(name)}},
		}
		if stalled.Reason == v1alpha1.ReasonInvalidCorefile {
			f.Fix.Commands = []string{e.editCorefileOf(name)}
		}
		e.find(f)
	}
	return summary
}
