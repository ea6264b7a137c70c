package doctor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	resolvConf = "/etc/resolv.conf"
	leadOut    = "forward to a resolver outside the cluster"
	avoidStub  = ". If that is to be the node's, give the kubelet a --resolv-conf without a local stub, such as /run/systemd/resolve/resolv.conf"
)

func (e *exam) loop() string {
	for _, w := range e.inUse() {
		if config := e.Configs[w]; !e.cannot(object(w.Kind, w), config.Err) {
			if !e.findWrittenLoops(w, config.Value) {
				e.findSeenLoops(w, config.Value)
			}
		}
	}
	e.noteNoneReady()
	return "no question comes back" + e.sampled()
}

// findWrittenLoops needs no pod, and so finds a loop before the restart that would bring it in.
func (e *exam) findWrittenLoops(w *survey.Workload, config *facts.Config) (found bool) {
	for _, forward := range config.Forwards() {
		through := e.leadsBack(w, forward)
		if through == "" {
			continue
		}
		f := Finding{
			Severity: Error, Objects: []string{object(w.Kind, w)},
			Problem:  fmt.Sprintf("%s forwards %s back to itself, through %s", object(w.Kind, w), zoneName(forward.Zone), through),
			Evidence: []string{where(config, forward.File, forward.Line) + ": " + forward.String()},
			Fix:      e.fixInFile(w, forward.File, leadOut),
		}
		if through == resolvConf {
			f.Problem += ", which its dnsPolicy fills with the cluster's DNS"
			f.Fix = e.fixAt(w, edit{advice: "give the pods the node's resolvers", direct: patchPods(w, `{"dnsPolicy":"Default"}`), value: "deployment.dnsPolicy"})
		}
		e.find(f)
		found = true
	}
	return found
}

// leadsBack names an upstream that is the server itself.
func (e *exam) leadsBack(w *survey.Workload, f facts.Forward) string {
	if f.In.Has("rewrite", "view") { // The question that comes back may then take another way.
		return ""
	}
	for _, upstream := range f.Addresses {
		address, ownPort := upstream.Addr(), slices.Contains(f.In.Ports, upstream.Port())
		s := e.serviceAt(address)
		switch {
		case w.Agent && ownPort && slices.Contains(w.LocalIPs, address),
			!w.Agent && ownPort && address.IsLoopback() && !f.In.Has("bind"),
			!w.Agent && upstream.Port() == survey.Port && s != nil && w.Behind(s) && servesClients(w, f):
			return upstream.String()
		}
	}
	spec := w.Template.Spec
	clusterFirst := spec.DNSPolicy == corev1.DNSClusterFirstWithHostNet || spec.DNSPolicy == corev1.DNSClusterFirst && !spec.HostNetwork
	if clusterFirst && slices.Contains(f.Args[1:], resolvConf) && len(e.Services) > 0 && w.Behind(e.Services[0]) && servesClients(w, f) {
		return resolvConf
	}
	return ""
}

// servesClients says whether the Service's queries can reach a forward line.
func servesClients(w *survey.Workload, f facts.Forward) bool {
	if len(w.Pods) == 0 {
		return slices.Contains(f.In.Ports, survey.Port)
	}
	return slices.Contains(f.In.Ports, w.Pods[0].DNSPort)
}

func (e *exam) findSeenLoops(w *survey.Workload, config *facts.Config) {
	var pods []*survey.Pod
	var evidence []string
	for _, v := range e.visitsOf(w) {
		if signs := e.signsOfLoop(v); len(signs) > 0 {
			pods, evidence = append(pods, v.Pod), union(evidence, signs)
		} else if !v.Ready() && v.ContainerStatus().RestartCount > 0 && v.Log.Err != nil {
			e.cannot(object("Pod", v), fmt.Errorf("reading its log: %w", v.Log.Err))
		} else {
			e.noteUnprobed(v)
		}
	}
	advice := leadOut
	if slices.ContainsFunc(config.Forwards(), func(f facts.Forward) bool { return slices.Contains(f.Args, resolvConf) }) {
		advice += avoidStub
	}
	if len(pods) > 0 {
		e.find(Finding{
			Severity: Error, Objects: podObjects(pods), Evidence: evidence, Fix: e.fixInFile(w, "", advice),
			Problem: fmt.Sprintf("an upstream of %s sends its questions back to it", object(w.Kind, w)),
		})
	}
}

func (e *exam) signsOfLoop(v *facts.Visit) (signs []string) {
	if line := v.Log.Value.Loop; line != "" {
		signs = append(signs, v.Name+": "+line)
	}
	if metrics := v.Metrics.Value; metrics != nil {
		for _, upstream := range slices.Sorted(maps.Keys(metrics.Looping)) {
			signs = append(signs, "keeldns has taken "+upstream+" out, since its probe came back")
		}
	}
	for _, p := range v.Probes.Value {
		if e.circles(p) {
			signs = append(signs, fmt.Sprintf("a question for %s came back, through: %s", zoneName(p.Zone), p.Forward))
		}
	}
	return signs
}

// circles says whether a traced question failed, and the pods counted more of its kind than they were sent.
func (e *exam) circles(p facts.Probe) bool {
	zone, echoes := p.In.Zones.Match(p.Zone), 0.0
	for _, v := range e.Visits {
		if v.Metrics.Err != nil {
			continue
		}
		echoes += v.Metrics.Value.Traces[zone] - v.Before.Traces[zone]
		echoes -= float64(len(those(v.Probes.Value, func(sent facts.Probe) bool { return sent.Withheld == nil && sent.In.Zones.Match(sent.Zone) == zone })))
	}
	return p.TraceFailed && echoes > 0
}

// noteUnprobed tells what kept a pod's upstreams from being looked at. A pod that is not ready has a finding of its own.
func (e *exam) noteUnprobed(v *facts.Visit) {
	pod := object("Pod", v)
	if !v.Ready() || e.cannot(pod, v.Probes.Err) {
		return
	}
	e.cannot(pod, v.Metrics.Err)
	for _, p := range v.Probes.Value {
		if p.Withheld != nil {
			e.cannot(pod, fmt.Errorf("not asked for %s: %w", zoneName(p.Zone), p.Withheld))
		}
	}
}

// noteNoneReady keeps a check that rests on questions from passing when there was nobody to ask.
func (e *exam) noteNoneReady() {
	if len(e.result.Findings) == 0 && !e.needsNoReplica() && !slices.ContainsFunc(e.Visits, func(v *facts.Visit) bool { return v.Ready() && !v.Agent }) {
		e.cannot("Pods", errors.New("no replica is ready to be asked"))
	}
}

func zoneName(zone string) string {
	if zone == "." {
		return "outside names"
	}
	return "names under " + strings.TrimSuffix(zone, ".")
}
