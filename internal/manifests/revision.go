package manifests

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
)

const (
	// RevisionLabel has the ID, on a revision's ConfigMap and on its pods.
	RevisionLabel      = v1alpha1.Group + "/revision"
	templateAnnotation = v1alpha1.Group + "/pod-template"
)

// Revision is all that a replica runs with: a pod template, and the files of its ConfigMap. It never changes, so what
// has passed a trial is what gets rolled out.
type Revision struct {
	// ID is a hash of the rest.
	ID       string
	template corev1.PodTemplateSpec
	// text is the template as it was hashed. Another release of the API types may write it differently.
	text   string
	config corev1.ConfigMap
}

// NewRevision joins a template that mounts the ConfigMap coredns with the files to mount in its place.
func NewRevision(template *corev1.PodTemplateSpec, config *corev1.ConfigMap) *Revision {
	return newRevision(template, mustJSON(*template), config)
}

func newRevision(template *corev1.PodTemplateSpec, text string, config *corev1.ConfigMap) *Revision {
	r := &Revision{template: *template.DeepCopy(), text: text, config: corev1.ConfigMap{Data: config.Data, BinaryData: config.BinaryData}}
	// fmt sorts a map's keys, and prints nil as it does an empty one.
	hash := sha256.Sum256(fmt.Appendf(nil, "%s%q%q", text, config.Data, config.BinaryData))
	r.ID = strings.ToLower(base32.HexEncoding.EncodeToString(hash[:]))[:10]
	return r
}

// RevisionIn reads what Revision.ConfigMap wrote, and fails if that has been changed since.
func RevisionIn(config *corev1.ConfigMap) (*Revision, error) {
	var template corev1.PodTemplateSpec
	if text := config.Annotations[templateAnnotation]; json.Unmarshal([]byte(text), &template) == nil {
		if r := newRevision(&template, text, config); RevisionName(r.ID) == config.Name {
			return r, nil
		}
	}
	return nil, fmt.Errorf("the ConfigMap %s does not hold the revision that it is named after", config.Name)
}

// RevisionName is the name of a revision's ConfigMap.
func RevisionName(id string) string { return Name + "-" + id }

// Files are the Corefile and those beside it. They must not be changed.
func (r *Revision) Files() map[string]string { return r.config.Data }

// Engine is the server that it runs.
func (r *Revision) Engine() v1alpha1.Engine { return v1alpha1.Engine(r.template.Labels[EngineLabel]) }

// Image is the server's.
func (r *Revision) Image() string {
	if server := ServerOf(&r.template.Spec); server != nil {
		return server.Image
	}
	return ""
}

// ConfigMap holds the whole revision.
func (r *Revision) ConfigMap() *corev1.ConfigMap {
	config := r.config.DeepCopy()
	config.TypeMeta, config.ObjectMeta, config.Immutable = kind("v1", "ConfigMap"), named(RevisionName(r.ID)), new(true)
	config.Labels[RevisionLabel] = r.ID
	config.Annotations = map[string]string{templateAnnotation: r.text}
	return config
}

// Template gives the pod template, which mounts the revision's own ConfigMap.
func (r *Revision) Template() *corev1.PodTemplateSpec {
	template := r.template.DeepCopy()
	if template.Labels == nil {
		template.Labels = map[string]string{}
	}
	template.Labels[RevisionLabel] = r.ID
	r.Pin(&template.Spec)
	return template
}

// Pin has a pod mount the revision's ConfigMap wherever it would mount the one that people edit.
func (r *Revision) Pin(pod *corev1.PodSpec) {
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil && volume.ConfigMap.Name == Name {
			volume.ConfigMap.Name = RevisionName(r.ID)
		}
	}
}

// mustJSON is for a type that always encodes.
func mustJSON(value corev1.PodTemplateSpec) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
