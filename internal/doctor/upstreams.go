package doctor

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/keeldns/keeldns/internal/doctor/facts"
	"github.com/keeldns/keeldns/internal/survey"
	"github.com/keeldns/keeldns/internal/words"
)

func (e *exam) upstreams() string {
	heard, written := map[string]bool{}, map[string]bool{}
	for _, w := range e.inUse() {
		e.findDeadUpstreams(w)
		e.findFailingZones(w)
	}
	for _, v := range e.Visits {
		if e.noteUnprobed(v); v.Metrics.Err != nil || v.Agent {
			continue
		}
		for upstream, replies := range v.Metrics.Value.Replies {
			heard[upstream] = heard[upstream] || replies > v.Before.Replies[upstream]
		}
		for _, p := range v.Probes.Value {
			for _, address := range p.Addresses {
				written[address.String()] = true
			}
		}
	}
	e.noteNoneReady()
	maps.DeleteFunc(heard, func(_ string, replied bool) bool { return !replied })
	maps.DeleteFunc(written, func(upstream string, _ bool) bool { return heard[upstream] })
	summary := "nothing was forwarded"
	if len(heard) > 0 {
		summary = "replies came from " + words.List(slices.Sorted(maps.Keys(heard)))
	}
	return summary + e.sampled() + prefixed("; the policy sent no question to ", words.List(slices.Sorted(maps.Keys(written))))
}

// deadFor gives the upstreams that a pod holds to be down. CoreDNS does not say so, but its health checks keep failing.
func deadFor(v *facts.Visit) []string {
	if m := v.Metrics.Value; m != nil && m.Server == survey.Keeldns {
		return slices.Sorted(maps.Keys(m.Down))
	}
	return v.Failing
}

func (e *exam) findDeadUpstreams(w *survey.Workload) {
	visits := e.visitsOf(w)
	seenBy, hurts := map[string][]*survey.Pod{}, map[string]bool{}
	for _, v := range visits {
		for _, upstream := range deadFor(v) {
			seenBy[upstream] = append(seenBy[upstream], v.Pod)
			probes := probesThrough(v, upstream)
			hurts[upstream] = hurts[upstream] || len(probes) == 0 || slices.ContainsFunc(probes, func(p facts.Probe) bool { return len(p.Failures) == p.Asked })
		}
	}
	for _, upstream := range slices.Sorted(maps.Keys(seenBy)) {
		pods := seenBy[upstream]
		f := Finding{
			Severity: errorIf(hurts[upstream]), Objects: podObjects(pods),
			Problem: fmt.Sprintf("the upstream %s does not answer %s of %s", upstream, words.Count(len(pods), "pod"), object(w.Kind, w)),
			Fix:     e.fixInFile(w, "", "bring it back, or open the way to it on UDP and TCP, or take it out of forward or of the nodes' resolv.conf"),
		}
		if len(pods) < len(visits) {
			f.Evidence = mapped(pods, func(p *survey.Pod) string { return p.Name + " on " + p.Spec.NodeName })
		}
		if !hurts[upstream] {
			f.Problem += "; others still do"
		}
		e.find(f)
	}
}

// probesThrough gives those whose forward line names an upstream. If none does, it is among those that are not written out.
func probesThrough(v *facts.Visit, upstream string) []facts.Probe {
	named := those(v.Probes.Value, func(p facts.Probe) bool { return slices.Contains(mapped(p.Addresses, netip.AddrPort.String), upstream) })
	if len(named) > 0 {
		return named
	}
	return those(v.Probes.Value, func(p facts.Probe) bool { return len(p.Addresses) < len(p.Args)-1 })
}

// explained says whether another finding has the cause of a zone's failures.
func (e *exam) explained(v *facts.Visit, p facts.Probe) bool {
	blamed := slices.Clone(deadFor(v))
	if m := v.Metrics.Value; m != nil {
		blamed = slices.AppendSeq(blamed, maps.Keys(m.Looping))
	}
	return e.circles(p) || e.leadsBack(v.Workload, p.Forward) != "" || slices.ContainsFunc(blamed, func(upstream string) bool {
		return slices.ContainsFunc(probesThrough(v, upstream), func(through facts.Probe) bool { return through.Zone == p.Zone })
	})
}

// findFailingZones is for questions that failed with no dead upstream or loop to blame.
func (e *exam) findFailingZones(w *survey.Workload) {
	findings := map[string]*Finding{}
	for _, v := range e.visitsOf(w) {
		for _, p := range v.Probes.Value {
			// One lost question of many is the network's ordinary luck.
			if p.Asked == 0 || len(p.Failures) < min(p.Asked, 2) || e.explained(v, p) {
				continue
			}
			f := findings[p.Zone]
			if f == nil {
				f = &Finding{
					Severity: Warning, Problem: fmt.Sprintf("%s fails on %s, asked over TCP", object(w.Kind, w), zoneName(p.Zone)),
					Evidence: []string{where(e.Configs[w].Value, p.File, p.Line) + ": " + p.String()},
					Fix:      e.fixInFile(w, p.File, "see that each upstream serves these names to the pods, on TCP too"),
				}
				if !p.In.Has("prometheus") {
					f.Fix.Advice += `. It may also be a loop, which doctor can tell only in a block with "prometheus"`
				}
				findings[p.Zone] = f
			}
			if len(p.Failures) == p.Asked {
				f.Severity = Error
			}
			f.Objects = append(f.Objects, object("Pod", v))
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %s to %d of %s", v.Name, words.List(slices.Compact(slices.Sorted(slices.Values(p.Failures)))), len(p.Failures), words.Count(p.Asked, "question")))
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(findings)) {
		e.find(*findings[zone])
	}
}
