package manifests

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/api/v1alpha1"
	"github.com/keeldns/keeldns/internal/check"
	"github.com/keeldns/keeldns/internal/corefile"
)

// mostProblems keeps a file that is no Corefile at all from filling a status.
const mostProblems = 5

// Check gives the errors in the Corefile, as the replicas would meet it. Files of other volumes are taken on trust.
func (d *DNS) Check() error {
	files := maps.Clone(d.ConfigMap.Data)
	if strings.TrimSpace(files[CorefileKey]) == "" {
		return fmt.Errorf("the key %s of the ConfigMap %s is missing or empty", CorefileKey, Name)
	}
	for name, content := range d.ConfigMap.BinaryData {
		files[name] = string(content)
	}
	stock := d.Engine == v1alpha1.EngineCoreDNS
	if _, report := parse(files); stock && report.Failed() {
		return errors.New(corefile.Clip(report.Err().Error(), 2000))
	}
	options, hiddenEnv := podOf(ServerOf(&d.Deployment.Spec.Template.Spec))
	var problems []error
	for _, p := range check.Keys(files, options).Problems {
		switch {
		case p.Severity != check.Error || len(problems) == mostProblems:
		case hiddenEnv && strings.Contains(p.Fix, "-env "):
		case stock && !strings.HasPrefix(p.Fix, "did you mean"):
			// CoreDNS has directives and options that keeldns lacks. Short of a slip of the pen, it is its own judge.
		default:
			problem := corefile.Problem{Pos: corefile.Pos{File: p.File, Line: p.Line}, Cause: p.Cause, Fix: p.Fix}
			if strings.Contains(p.Fix, "if the pod ") { // That advice is about the flags of keeldns check.
				problem.Fix = "give the pods what is missing with spec.patches"
			}
			problems = append(problems, errors.New(problem.String()))
		}
	}
	return errors.Join(problems...)
}

// podOf tells the checker what a container has. hiddenEnv says that some variables get their values only in the pod.
func podOf(server *corev1.Container) (options check.Options, hiddenEnv bool) {
	options, hiddenEnv = check.Options{Port: dnsPort, Env: map[string]string{}}, len(server.EnvFrom) > 0
	for _, variable := range server.Env {
		options.Env[variable.Name] = variable.Value
		hiddenEnv = hiddenEnv || variable.ValueFrom != nil
	}
	for _, mount := range server.VolumeMounts {
		if mount.Name != ConfigVolume {
			options.Mounts = append(options.Mounts, check.Mount{Path: mount.MountPath})
		}
	}
	return options, hiddenEnv
}
