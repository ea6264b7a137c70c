package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/check"
	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

func (e *exam) corefile() string {
	var names []string
	for _, w := range e.inUse() {
		if config := e.Configs[w]; !e.cannot(object(w.Kind, w), config.Err) {
			e.judgeConfig(w, config.Value)
			names = append(names, w.Name)
		}
	}
	if len(names) == 0 {
		return "none is in use"
	}
	return "the next pod of " + words.List(names) + " would take its Corefile"
}

func (e *exam) judgeConfig(w *survey.Workload, config *facts.Config) {
	workload := object(w.Kind, w)
	for _, file := range config.Missing {
		missing := "ConfigMap " + w.Namespace + "/" + file.ConfigMap
		e.find(Finding{
			Severity: Error, Objects: []string{missing},
			Problem: fmt.Sprintf("the next pod of %s cannot start: %s%s is missing", workload, missing, prefixed("'s key ", file.Key)),
			Fix:     e.fixAt(w, edit{advice: "put it back, or mount another", direct: []string{"edit", reference(w.Kind, w)}}),
		})
	}
	if len(config.Missing) > 0 {
		return
	}
	server, problems := e.serverOf(w), config.Verdict.Problems
	if server != survey.Keeldns {
		problems = e.problemsForCoreDNS(w, config)
	}
	if len(problems) > 0 {
		e.findErrors(w, config, server, problems)
	} else {
		e.findRefusal(w, config)
	}
	if hidden := config.Verdict.Unchecked; len(hidden) > 0 && !e.runsAsItIs(w, config) {
		e.cannot(workload, fmt.Errorf("its Corefile needs %s, which only the pod has, and no pod has started or reloaded since it changed", words.List(hidden)))
	}
}

// problemsForCoreDNS keeps those of keeldns's objections that CoreDNS shares. Its versions and builds differ, so
// a pod that has taken the Corefile has the last word.
func (e *exam) problemsForCoreDNS(w *survey.Workload, config *facts.Config) []check.Problem {
	if e.runsAsItIs(w, config) {
		return nil
	}
	return those(config.Verdict.Problems, func(p check.Problem) bool {
		directive, _, _ := strings.Cut(p.Text, " ")
		inThisBuild := func(v *facts.Visit) bool { return v.Before != nil && v.Before.Plugins[directive] }
		onlyOurs := strings.Contains(p.Cause, "is not supported")
		thirdParty := isUnknownDirective(p) && slices.ContainsFunc(e.visitsOf(w), inThisBuild)
		return !onlyOurs && !thirdParty
	})
}

func isUnknownDirective(p check.Problem) bool { return strings.HasPrefix(p.Cause, "unknown directive") }

// runsAsItIs says whether a pod with the workload's image serves the files as they are now.
func (e *exam) runsAsItIs(w *survey.Workload, config *facts.Config) bool {
	for _, v := range e.visitsOf(w) {
		log := v.Log.Value
		started := v.Status.StartTime != nil && v.Status.StartTime.After(config.Changed)
		reloaded := log.Reloaded.Truncate(time.Second).After(config.Changed) && log.Refusal == ""
		if v.Ready() && v.Container.Image == w.Container.Image && (started || reloaded) && slices.Equal(configMapsOf(&v.Spec), configMapsOf(&w.Template.Spec)) {
			return true
		}
	}
	return false
}

func configMapsOf(spec *corev1.PodSpec) (names []string) {
	for _, volume := range spec.Volumes {
		if volume.ConfigMap != nil {
			names = append(names, volume.ConfigMap.Name)
		}
	}
	return names
}

func (e *exam) findErrors(w *survey.Workload, config *facts.Config, server survey.Server, problems []check.Problem) {
	f := Finding{Severity: Error, Problem: fmt.Sprintf("the next pod of %s would refuse its Corefile", object(w.Kind, w))}
	var advice []string
	for _, p := range problems {
		file := config.ByPath[p.File]
		if file.Meta != nil {
			f.Objects = union(f.Objects, []string{object("ConfigMap", file.Meta)})
		}
		f.Evidence = append(f.Evidence, where(config, p.File, p.Line)+": "+p.Cause+prefixed(", in: ", p.Text))
		// The other hints are about keeldns's own directives.
		if server != survey.Keeldns && isUnknownDirective(p) && !strings.HasPrefix(p.Fix, "did you mean") {
			p.Fix = "remove it, unless this build of CoreDNS has such a plugin"
		}
		if p.Fix != "" && len(advice) < words.Few {
			advice = append(advice, "line "+strconv.Itoa(p.Line)+": "+p.Fix)
		}
	}
	f.Fix = e.fixInFile(w, problems[0].File, "mend it before any pod restarts"+prefixed("; ", strings.Join(advice, "; ")))
	e.find(f)
}

// findRefusal takes the servers' own word, for what no parser here can know: a version's options, or a port in use.
func (e *exam) findRefusal(w *survey.Workload, config *facts.Config) {
	var pods []*survey.Pod
	var evidence []string
	for _, v := range e.visitsOf(w) {
		log, metrics := v.Log.Value, cmp.Or(v.Metrics.Value, new(facts.Metrics))
		switch {
		case log.Refusal != "" && !log.Reloaded.Before(config.Changed):
			pods, evidence = append(pods, v.Pod), union(evidence, []string{log.Refusal})
		case metrics.Refused:
			pods, evidence = append(pods, v.Pod), union(evidence, []string{cmp.Or(log.Refusal, "keeldns_corefile_refused is 1")})
		case metrics.OnLastGood:
			pods, evidence = append(pods, v.Pod), union(evidence, []string{"it serves the last good Corefile from its state folder"})
		case !v.Ready() && refusedAtStart(log.Last):
			pods, evidence = append(pods, v.Pod), union(evidence, []string{log.Last})
		case !v.Running() || e.runsAsItIs(w, config):
		case v.Log.Err != nil:
			e.cannot(object("Pod", v), fmt.Errorf("reading its log: %w", v.Log.Err))
		case metrics.Server != survey.Keeldns && metrics.FailedReloads > 0 && log.Reloaded.IsZero():
			e.cannot(object("Pod", v), errors.New("a reload has failed, and its log no longer tells whether a later one worked"))
		}
	}
	if len(pods) > 0 {
		e.find(Finding{
			Severity: Error, Objects: podObjects(pods), Evidence: evidence,
			Problem: fmt.Sprintf("%s of %s refused the Corefile, and so would the next", words.Count(len(pods), "pod"), object(w.Kind, w)),
			Fix:     e.fixInFile(w, "", "mend it before any pod restarts"),
		})
	}
}

// refusedAtStart knows CoreDNS's last words on a Corefile.
func refusedAtStart(last string) bool {
	return strings.HasPrefix(last, "plugin/") || strings.HasPrefix(last, "/") && strings.Contains(last, " - Error during parsing: ")
}

// where gives a line of a file by its ConfigMap and key.
func where(config *facts.Config, path string, line int) string {
	if file, found := config.ByPath[path]; found {
		path = file.ConfigMap + "/" + file.Key
	}
	return corefile.Pos{File: path, Line: line}.String()
}
