package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/survey"
)

// kubectl writes a command. Each argument stays one word of plain text, whatever is in it.
func (e *exam) kubectl(namespace string, args ...string) string {
	line := slices.Concat([]string{"kubectl"}, e.kubectlFlags)
	if namespace != "" {
		line = append(line, "-n", namespace)
	}
	return strings.Join(mapped(append(line, args...), quote), " ")
}

var bareWord = regexp.MustCompile(`^[\w./-][\w./:=,@-]*$`)

func quote(word string) string {
	switch {
	case bareWord.MatchString(word):
		return word
	case utf8.ValidString(word) && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// What cannot be printed is written so that the shell makes it again.
	quoted := []byte("$'")
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' || b == '!' {
			quoted = fmt.Appendf(quoted, `\x%02x`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + "'"
}

// reference is how kubectl names an object. With the kind before it, no name can be taken for a flag.
func reference[Kind ~string](kind Kind, o metav1.Object) string {
	return strings.ToLower(string(kind)) + "/" + o.GetName()
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value) // Only strings and the API's types are given.
	return string(text)
}

// edit is a change to an object that may have an owner, which would undo it.
type edit struct {
	advice string
	// direct is kubectl's arguments.
	direct []string
	// spec is the same as a merge patch for the spec of the operator's resource. It is empty if there is no field for it.
	spec string
	// value is where a chart has the setting.
	value string
}

func (e *exam) fixAt(o metav1.Object, change edit) Fix {
	resource, release := v1alpha1.ResourceOf(o), survey.HelmRelease(o)
	switch {
	case resource != "" && change.spec != "":
		return Fix{change.advice, []string{e.kubectl(v1alpha1.Namespace, "patch", resourceReference(resource), "--type=merge", "-p", `{"spec":`+change.spec+`}`)}}
	case resource != "":
		return Fix{change.advice + ". The operator owns this object, so look for the cause in its resource", []string{e.editResource(resource)}}
	case release != "":
		change.advice += fmt.Sprintf(". Then set %s in the values of the Helm release %s, or its next upgrade undoes this", cmp.Or(change.value, "the same"), release)
	}
	return Fix{change.advice, []string{e.kubectl(o.GetNamespace(), change.direct...)}}
}

func resourceReference(name string) string {
	return v1alpha1.Plural + "." + v1alpha1.Group + "/" + name
}

func (e *exam) editResource(name string) string {
	return e.kubectl(v1alpha1.Namespace, "edit", resourceReference(name))
}

func (e *exam) editCorefileOf(resource string) string {
	if r := e.Resources[resource].Value; r != nil && r.Spec.Corefile != "" {
		return e.editResource(resource)
	}
	return e.kubectl(v1alpha1.Namespace, "edit", "configmap/coredns")
}

// fixInFile opens the place where people edit one of a workload's files. The operator mounts only a copy.
func (e *exam) fixInFile(w *survey.Workload, path, advice string) Fix {
	var file survey.File
	if config := e.Configs[w].Value; config != nil {
		file = config.ByPath[cmp.Or(path, config.Corefile)]
	}
	if name := v1alpha1.ResourceOf(w); name != "" && (file.Meta == nil || v1alpha1.ResourceOf(file.Meta) != "") {
		if _, watches := w.Flag("watch"); w.Agent && !watches {
			return Fix{advice, []string{e.editResource(name)}}
		}
		return Fix{advice, []string{e.editCorefileOf(name)}}
	}
	if file.Meta == nil {
		return e.fixAt(w, edit{advice: advice, direct: []string{"edit", reference(w.Kind, w)}})
	}
	return e.fixAt(file.Meta, edit{advice: advice, direct: []string{"edit", reference("configmap", file.Meta)}})
}

// patchPods changes the spec of a workload's pods, which rolls them.
func patchPods(w *survey.Workload, podSpec string) []string {
	return []string{"patch", reference(w.Kind, w), "-p", `{"spec":{"template":{"spec":` + podSpec + `}}}`}
}

func (e *exam) scale(w *survey.Workload, advice string) Fix {
	return e.fixAt(w, edit{advice, []string{"scale", reference(w.Kind, w), "--replicas=2"}, `{"replicas":2,"autoscale":null}`, "replicaCount"})
}

func (e *exam) replace(pod *survey.Pod) string {
	return e.kubectl(pod.Namespace, "delete", reference("pod", pod))
}

func (e *exam) describe(pod *survey.Pod) string {
	return e.kubectl(pod.Namespace, "describe", reference("pod", pod))
}
