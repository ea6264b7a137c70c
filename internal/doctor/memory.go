package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

const (
	mib = 1 << 20
	// recent is how long a kill still counts.
	recent = 24 * time.Hour
	// nearlyFull is the share of its limit past which a process is about to be killed.
	nearlyFull = 0.9
)

func (e *exam) memory() string {
	var limits []string
	for _, w := range e.inUse() {
		if limit := int(w.Container.Resources.Limits.Memory().Value() / mib); limit > 0 {
			e.judgeLimit(w, limit)
			limits = append(limits, fmt.Sprintf("%d MiB for %s", limit, w.Name))
		}
	}
	if len(limits) == 0 {
		return "there is no limit"
	}
	return fmt.Sprintf("%s is enough for %s and %s", words.List(limits), words.Count(e.ServiceCount.Value, "Service"), words.Count(e.PodCount.Value, "pod"))
}

func (e *exam) judgeLimit(w *survey.Workload, limit int) {
	f := Finding{Severity: Warning, Objects: []string{object(w.Kind, w)}}
	need := e.need(w)
	if need > limit {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s needs about %d MiB for %s and %s", e.serverOf(w), need, words.Count(e.ServiceCount.Value, "Service"), words.Count(e.PodCount.Value, "pod")))
	}
	// A pod from before the limit was raised proves nothing.
	underLimit := func(p *survey.Pod) bool { return int(p.Container.Resources.Limits.Memory().Value()/mib) == limit }
	for _, pod := range those(w.Pods, underLimit) {
		status := pod.ContainerStatus()
		if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && end.Reason == "OOMKilled" && e.Now.Sub(end.FinishedAt.Time) < recent {
			f.Severity, f.Evidence = Error, append(f.Evidence, fmt.Sprintf("%s was killed for lack of memory at %s", pod.Name, end.FinishedAt.UTC().Format(time.RFC3339)))
		}
	}
	for _, v := range e.visitsOf(w) {
		if v.Before != nil && underLimit(v.Pod) && v.Before.Memory/mib > nearlyFull*float64(limit) {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s holds %.0f MiB", v.Name, v.Before.Memory/mib))
		}
	}
	if len(f.Evidence) == 0 {
		return
	}
	f.Problem = fmt.Sprintf("the memory limit of %s, %d MiB, is too low", object(w.Kind, w), limit)
	enough := fmt.Sprintf("%dMi", (2*max(need, limit)+63)/64*64)
	change := edit{advice: "raise it", value: "resources.limits.memory"}
	change.direct = []string{"set", "resources", reference(w.Kind, w), "-c", w.Container.Name, "--limits=memory=" + enough}
	if !w.Agent {
		change.spec = `{"resources":{"limits":{"memory":"` + enough + `"}}}`
	}
	f.Fix = e.fixAt(w, change)
	e.find(f)
}

// need is in MiB, or zero if it cannot be told. Each pod is taken to be an endpoint of one Service.
func (e *exam) need(w *survey.Workload) int {
	config := e.Configs[w]
	if e.cannot(object(w.Kind, w), config.Err) {
		return 0
	}
	watchers, ours := config.Value.Watchers(), e.serverOf(w) == survey.Keeldns
	objects, watchedPods := 0, 0
	if len(watchers) > 0 {
		if e.cannot("Services", e.ServiceCount.Err) || e.cannot("Pods", e.PodCount.Err) {
			return 0
		}
		objects = e.ServiceCount.Value + e.PodCount.Value
	}
	if slices.ContainsFunc(watchers, watchesPods) {
		watchedPods = e.PodCount.Value
	}
	switch {
	case ours:
		// The budget sets 24 MiB aside, shares out at least 16, and leaves records half of the rest. As measured, a MiB
		// holds 14,000 Services and endpoints, or 1,600 pods.
		return 40 + objects/7000 + watchedPods/800
	case watchedPods > 0: // This and the next are the figures of CoreDNS's guide to scaling.
		return 56 + objects/250
	case len(watchers) > 0:
		return 54 + objects/1000
	}
	return 0
}

func watchesPods(w facts.Watcher) bool {
	mode, _ := facts.Option(w.Directive, "pods")
	return slices.Contains(mode, "verified")
}
