package install

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/rke"
	"github.com/keeldns/keeldns/internal/textfile"
	"github.com/keeldns/keeldns/internal/yamlfile"
)

const (
	// maxFileSize leaves room for the addons that a cluster.yml may carry.
	maxFileSize = 4 << 20
	// defaultName is for a resource that its user has not named.
	defaultName = "cluster"
)

// Input is the DNS that a user's file asks for.
type Input struct {
	// resource has no name if the file gives none.
	resource v1alpha1.CoreDNS
	// rke is nil unless the file is a cluster.yml.
	rke    *rke.Cluster
	source yamlfile.Value
}

// Read takes a CoreDNS resource or an RKE cluster.yml. The name is for errors.
func Read(name string, file io.Reader) (*Input, error) {
	text, err := textfile.Decode(file, name, maxFileSize)
	if err != nil {
		return nil, err
	}
	documents, err := yamlfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	if len(documents) == 1 && strings.HasSuffix(documents[0].At("kind").Text(), "List") { // As kubectl get prints it.
		list := documents[0]
		if documents = list.At("items").Items(); len(documents) == 0 {
			return nil, list.Errorf("this list has no items; give a CoreDNS resource or an RKE cluster.yml")
		}
	}
	switch {
	case len(documents) == 0:
		return nil, fmt.Errorf("%s is empty; give a CoreDNS resource or an RKE cluster.yml", name)
	case len(documents) > 1:
		return nil, documents[1].Errorf("this is a second object; give one CoreDNS resource, and apply others with kubectl")
	}
	in := &Input{source: documents[0]}
	switch {
	case in.source.At("kind").Given() || in.source.At("apiVersion").Given() || in.source.At("spec").Given():
		err = in.readResource()
	case rke.Is(in.source):
		if in.rke, err = rke.Read(in.source); err == nil {
			in.resource.Spec = in.rke.Spec
		}
	default:
		err = in.source.Errorf("this is neither a CoreDNS resource nor an RKE cluster.yml: it has no kind, nodes or dns")
	}
	if err != nil {
		return nil, err
	}
	return in, nil
}

func (in *Input) readResource() error {
	expect := func(field, wanted string) error {
		if given := in.source.At(field); given.Text() != wanted {
			return given.Errorf("this must be %s, not %q", wanted, given.Text())
		}
		return nil
	}
	if in.source.At("kind").Given() { // The fields of another kind are no mistakes.
		if err := expect("kind", v1alpha1.Kind); err != nil {
			return err
		}
	}
	if err := yamlfile.Decode(in.source, &in.resource); err != nil {
		return err
	}
	var (
		r        = &in.resource
		problems = []error{expect("apiVersion", v1alpha1.APIVersion), expect("kind", v1alpha1.Kind), checkSchema(in.source.At("spec"))}
	)
	if cmp.Or(r.Namespace, v1alpha1.Namespace) != v1alpha1.Namespace {
		problems = append(problems, in.source.At("metadata", "namespace").Errorf("the operator reads only %s, not %q", v1alpha1.Namespace, r.Namespace))
	}
	if r.Name != "" && len(validation.IsDNS1123Subdomain(r.Name))+len(validation.IsValidLabelValue(r.Name)) > 0 {
		problems = append(problems, in.source.At("metadata", "name").Errorf("use at most 63 lower-case letters, digits, dots and hyphens, not %q", r.Name))
	}
	for key, value := range in.source.At("spec").Fields {
		if key == "nodeLocal" && !value.Given() {
			problems = append(problems, value.Errorf("this is null, which turns the node agents off; write nodeLocal: {}, or leave it out"))
		}
	}
	if r.Spec.HandBack {
		problems = append(problems, in.source.At("spec", "handBack").Errorf("this asks for no DNS of its own; use keeldns uninstall"))
	}
	return errors.Join(problems...)
}

// named gives the resource without what an API server has added to it. The name is for one that has none.
func (in *Input) named(name string) *v1alpha1.CoreDNS {
	r := in.resource.DeepCopy()
	delete(r.Annotations, corev1.LastAppliedConfigAnnotation)
	return &v1alpha1.CoreDNS{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(r.Name, name), Namespace: v1alpha1.Namespace, Labels: r.Labels, Annotations: r.Annotations},
		Spec:       r.Spec,
	}
}
