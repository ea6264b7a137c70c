package doctor

import (
	"fmt"
	"slices"

	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/kubestate"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

func (e *exam) replicas() string {
	ready := len(those(e.Replicas, (*survey.Pod).Ready))
	var unused []string
	for _, p := range e.pools() {
		service := object("Service", p.service)
		if idle, unknown := e.idle(p); idle {
			unused = append(unused, p.service.Name)
			continue
		} else if e.cannot(service, unknown) {
			continue
		}
		unready := those(p.pods, func(pod *survey.Pod) bool { return !pod.Ready() })
		f := Finding{Severity: errorIf(len(p.ready) == 0), Objects: []string{service}}
		switch {
		case len(p.ready) > 0 && len(p.ready) >= p.wanted:
			continue
		case len(unready) > 0:
			f.Problem = fmt.Sprintf("%s has %d of %s ready", service, len(p.ready), words.Count(max(p.wanted, len(p.pods)), "replica"))
			f.Objects, f.Evidence = podObjects(unready), mapped(unready, e.whyUnready)
			f.Fix = Fix{"mend what the pod reports, or what another finding names", []string{e.describe(unready[0])}}
		case len(p.workloads) == 0:
			f.Problem = fmt.Sprintf("%s selects %s, which no pod or workload has", service, selectorOf(p.service))
			f.Fix = e.fixAt(p.service, edit{advice: "give it the labels of the DNS pods", direct: []string{"edit", reference("service", p.service)}})
		case p.wanted == 0 && p.workloads[0].Kind == survey.Deployment:
			f.Problem = fmt.Sprintf("%s has no replica, since %s is scaled to 0", service, object(p.workloads[0].Kind, p.workloads[0]))
			f.Fix = e.scale(p.workloads[0], "scale it up")
		default:
			w := p.workloads[0]
			f.Problem = fmt.Sprintf("%s has %s, and is to have %d", service, words.Count(len(p.pods), "pod"), p.wanted)
			f.Fix = Fix{"see why no more are made", []string{e.kubectl(w.Namespace, "describe", reference(w.Kind, w))}}
		}
		e.find(f)
	}
	return fmt.Sprintf("%d ready", ready) + prefixed("; no kubelet sends pods to ", words.List(unused))
}

// whyUnready gives the kubelet's or the scheduler's reason, and the server's last words.
func (e *exam) whyUnready(pod *survey.Pod) string {
	why := "it runs, and is not ready"
	if e.Lost[pod.Spec.NodeName] {
		why = "its node, " + pod.Spec.NodeName + ", is not ready"
	} else if trouble := kubestate.TroubleOf(pod.Pod); trouble != nil {
		if why = trouble.What; trouble.Kind != kubestate.Crashed && trouble.Kind != kubestate.Restarting { // The log has the last words.
			why = trouble.String()
		}
	} else if !pod.Running() {
		why = "it has not started"
	}
	if i := slices.IndexFunc(e.Visits, func(v *facts.Visit) bool { return v.Pod == pod }); i >= 0 {
		why += prefixed("; its log ends: ", e.Visits[i].Log.Value.Last)
	}
	return pod.Name + ": " + why
}
